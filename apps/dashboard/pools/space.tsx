import type { ReactNode } from 'react';
import type { PoolHostView, PoolView } from '#libs/contract';
import { mebibytes, sizeOf } from '#libs/notation';
import { Load } from '../hosts/load';
import type { Column } from '../parts/table';

type Space = PoolView | PoolHostView;

export const usedOf = ({ totalMiB, freeMiB }: Space): ReactNode =>
  totalMiB !== null &&
  freeMiB !== null && <Load label="Used" value={Math.max(0, totalMiB - freeMiB)} of={totalMiB} write={mebibytes} />;

/** Volumes may be promised the capacity times `overcommit`. */
export const reservedOf = ({ totalMiB, reservedMiB }: Space, overcommit: number): ReactNode =>
  totalMiB ? (
    <Load label="Reserved" value={reservedMiB} of={Math.floor(totalMiB * overcommit)} write={mebibytes} />
  ) : (
    mebibytes(reservedMiB)
  );

export const roomOf = ({ availableMiB }: Space): string | null => sizeOf({ sizeMiB: availableMiB });

export const spaceColumns = <Row extends Space>(overcommitOf: (row: Row) => number): Column<Row>[] => [
  { title: 'Used', cell: usedOf, kind: 'minor', widthRem: 17 },
  { title: 'Reserved', cell: (row) => reservedOf(row, overcommitOf(row)), kind: 'minor', widthRem: 17 },
  { title: 'Room for', cell: roomOf, order: ({ availableMiB }) => availableMiB ?? 0, kind: 'figure', widthRem: 7.5 },
];
