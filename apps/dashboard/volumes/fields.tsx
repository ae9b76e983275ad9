import type { ReactNode } from 'react';
import { type PoolView, routes } from '#libs/contract';
import { aside, mebibytes } from '#libs/notation';
import { useList } from '../live/reads';
import { ChoiceField } from '../parts/form';

const labelOf = ({ name, availableMiB }: PoolView): string =>
  name + aside(availableMiB === null ? '' : `room for ${mebibytes(availableMiB)}`);

type Props = Readonly<{
  name: string;
  label: string;
  /** What it means to choose none. */
  blank: string;
  except?: string;
}>;

export function PoolField({ name, label, blank, except }: Props): ReactNode {
  const pools = useList(routes.listPools).data ?? [];
  return (
    <ChoiceField name={name} label={label}>
      <option value="">{blank}</option>
      {pools
        .filter((pool) => pool.name !== except)
        .map((pool) => (
          <option key={pool.id} value={pool.name}>
            {labelOf(pool)}
          </option>
        ))}
    </ChoiceField>
  );
}
