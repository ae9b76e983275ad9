import type { PoolHostView, PoolView, UnownedDiskView } from '#libs/contract';
import { keyValues, marks, mebibytes, moment, poolFaultsOf, poolKindOf, sizeOf, toned } from '#libs/notation';
import { type Columns, type Line, sheet, table } from '../core/output';

const amount = (sizeMiB: number | null): string | null => sizeOf({ sizeMiB });

const SPACE: Columns<PoolView | PoolHostView> = {
  CAPACITY: ({ totalMiB }) => amount(totalMiB),
  FREE: ({ freeMiB }) => amount(freeMiB),
  RESERVED: ({ reservedMiB }) => mebibytes(reservedMiB),
  AVAILABLE: ({ availableMiB }) => amount(availableMiB),
};

function faultSummaryOf(pool: PoolView): Line | undefined {
  const [first, ...others] = poolFaultsOf(pool);
  return first && toned('bad', others.length === 0 ? first : `${first}, and ${others.length} more`);
}

export const poolTable = table<PoolView>({
  NAME: ({ name }) => name,
  KIND: poolKindOf,
  ...SPACE,
  OVERCOMMIT: ({ overcommit }) => overcommit,
  HOSTS: ({ hosts }) => hosts?.join(','),
  FAULT: faultSummaryOf,
});

const hostTable = table<PoolHostView>({
  HOST: ({ host }) => host,
  ...SPACE,
  FAULT: ({ fault }) => fault && toned('bad', fault),
});

/** Only an admin is told its options and its hosts. */
export const poolSheet = (pool: PoolView): Line[] =>
  sheet({
    Name: pool.name,
    Kind: poolKindOf(pool),
    Options: keyValues(pool.options ?? {}),
    Hosts: pool.byHost && (pool.hosts === null ? 'all' : pool.hosts.join(', ') || 'none'),
    Capacity: amount(pool.totalMiB),
    Free: amount(pool.freeMiB),
    Reserved: mebibytes(pool.reservedMiB),
    'Largest new volume': amount(pool.availableMiB),
    Overcommit: pool.overcommit,
    Created: moment(pool.createdAt),
    Id: pool.id,
  });

export const poolSheetWithHosts = (pool: PoolView): Line[] => [
  ...poolSheet(pool),
  ...(pool.byHost?.length ? ['', ...hostTable(pool.byHost)] : []),
];

export const unownedTable = table<UnownedDiskView>({
  DISK: ({ disk }) => disk,
  HOST: ({ host }) => host,
  SIZE: sizeOf,
  SNAPSHOTS: ({ snapshots }) => snapshots,
  NOTE: ({ inUse }) => marks({ 'in use': inUse }),
});
