import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { type Seen, seenSchema } from '#libs/control';
import { DEFAULT_SETTINGS } from '#libs/domain';
import { readJsonFile, writeJsonFile } from '#libs/runtime';

/** Remembers the newest orders that a host has acted on, so that after a restart it does not obey older ones. */
export type Journal = Readonly<{
  read(): Promise<Seen | null>;
  write(seen: Seen): Promise<void>;
  /** The cluster's `stopGraceMs` as last ordered, for a shutdown while the control plane or the agent is away. */
  readStopGraceMs(): Promise<number>;
  writeStopGraceMs(ms: number): Promise<void>;
}>;

const fileIn = (dir: string): string => join(dir, 'seen.json');
const graceFileIn = (dir: string): string => join(dir, 'stop-grace.json');

export const journalIn = (dir: string): Journal => ({
  read: async () => (await readJsonFile(fileIn(dir), (value) => seenSchema.parse(value))) ?? null,
  write: (seen) => writeJsonFile(fileIn(dir), seen),
  readStopGraceMs: async () =>
    (await readJsonFile(graceFileIn(dir), (value) => z.int().nonnegative().parse(value)).catch(() => undefined)) ??
    DEFAULT_SETTINGS.stopGraceMs,
  writeStopGraceMs: (ms) => writeJsonFile(graceFileIn(dir), ms),
});

export const eraseJournal = (dir: string): Promise<void> => rm(fileIn(dir), { force: true });

export const NO_JOURNAL: Journal = {
  read: () => Promise.resolve(null),
  write: () => Promise.resolve(),
  readStopGraceMs: () => Promise.resolve(DEFAULT_SETTINGS.stopGraceMs),
  writeStopGraceMs: () => Promise.resolve(),
};
