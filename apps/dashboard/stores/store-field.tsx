import type { ReactNode } from 'react';
import { routes } from '#libs/contract';
import { useList } from '../live/reads';
import { ChoiceField } from '../parts/form';
import { Loaded } from '../parts/page';

type Props = Readonly<{
  name: string;
  label: string;
  hint?: string;
  chosen?: string | null;
  /** What it means to choose none, if that may be. */
  blank?: string;
  except?: string;
}>;

/** It waits for the stores, since a choice takes its first value only from the options that it begins with. */
export const StoreField = ({ chosen, blank, except, ...field }: Props): ReactNode => (
  <Loaded read={useList(routes.listStores)}>
    {(stores) => {
      const others = stores.filter(({ name }) => name !== except);
      const none = blank ?? (others.length === 0 && 'There is none. An admin can create one');
      return (
        <ChoiceField {...field} defaultValue={chosen ?? (none ? '' : 'local')} required={blank === undefined}>
          {none && <option value="">{none}</option>}
          {others.map(({ id, name }) => (
            <option key={id} value={name}>
              {name}
            </option>
          ))}
        </ChoiceField>
      );
    }}
  </Loaded>
);
