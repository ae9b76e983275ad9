import type { ReactNode } from 'react';
import { StoreLink } from '../parts/links';
import { withCommands } from '../parts/marks';
import { Notice } from '../parts/page';
import { sentence } from '../parts/refusal';

type Props = Readonly<{ store: string; warnings?: readonly string[] }>;

/** What would make a store useless in a disaster. Only admins are told. */
export const StoreWarnings = ({ store, warnings = [] }: Props): ReactNode =>
  warnings.length > 0 && (
    <Notice tone="busy">
      <strong>
        The store <StoreLink name={store} /> may not help in a disaster
      </strong>
      {warnings.map((warning) => (
        <div key={warning}>{withCommands(sentence(warning))}.</div>
      ))}
    </Notice>
  );
