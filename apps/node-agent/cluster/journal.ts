import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { type Seen, seenSchema } from '#libs/control';
import { readJsonFile, writeJsonFile } from '#libs/runtime';

/** Remembers the newest orders that a host has acted on, so that after a restart it does not obey older ones. */
export type Journal = Readonly<{ read(): Promise<Seen | null>; write(seen: Seen): Promise<void> }>;

const fileIn = (dir: string): string => join(dir, 'seen.json');

export const journalIn = (dir: string): Journal => ({
  read: async () => (await readJsonFile(fileIn(dir), (value) => seenSchema.parse(value))) ?? null,
  write: (seen) => writeJsonFile(fileIn(dir), seen),
});

export const eraseJournal = (dir: string): Promise<void> => rm(fileIn(dir), { force: true });

export const NO_JOURNAL: Journal = { read: () => Promise.resolve(null), write: () => Promise.resolve() };
