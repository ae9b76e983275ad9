// An agent notes in its folder that the cluster has answered it, which `drover join` waits for. The note holds the
// agent's pid, so that of an earlier agent does not count.
import { readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { holderOf, orIfAbsent } from '#libs/runtime';

const noteIn = (dir: string): string => join(dir, 'heard');

export const noteHeard = (dir: string): Promise<void> => writeFile(noteIn(dir), String(process.pid));

export const forgetHeard = (dir: string): Promise<void> => rm(noteIn(dir), { force: true });

export const wasHeard = async (dir: string): Promise<boolean> =>
  Number(await orIfAbsent('', readFile(noteIn(dir), 'utf8'))) === (await holderOf(dir));
