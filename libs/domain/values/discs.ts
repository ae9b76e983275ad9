import type { Cdroms, Medium } from '#libs/instance-fields';

/** What a host knows of the disc in a drive. */
export type Disc = Omit<Medium, 'image'>;

/** The guest itself has opened this drive, and its host has taken the disc out. */
export type Ejection = Disc & Readonly<{ drive: number }>;

/** Two empty drives count as the same. */
export const isSameDisc = (a: Disc | null | undefined, b: Disc | null | undefined): boolean =>
  a?.digest === b?.digest && a?.insertion === b?.insertion;

/** As many drives as `drives`, each with what `discs` has for it. */
export const withDiscs = (drives: Cdroms, discs: Cdroms): Cdroms => drives.map((_, index) => discs[index] ?? null);
