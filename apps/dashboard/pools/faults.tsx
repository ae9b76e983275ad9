import type { ReactNode } from 'react';
import type { PoolView } from '#libs/contract';
import { poolFaultsOf } from '#libs/notation';
import { counted } from '../parts/marks';
import { Notice } from '../parts/page';

const MOST_NAMED = 5;

export function Faults({ pool }: Readonly<{ pool: PoolView }>): ReactNode {
  const faults = poolFaultsOf(pool);
  if (faults.length === 0) return null;
  return (
    <Notice tone="bad">
      <strong>
        {counted(faults.length, 'host')} cannot use {pool.name}
      </strong>
      {faults.slice(0, MOST_NAMED).map((fault) => (
        <div key={fault}>{fault}</div>
      ))}
    </Notice>
  );
}
