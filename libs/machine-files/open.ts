import { randomUUID } from 'node:crypto';
import { mkdir, readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import {
  BadImage,
  Bundle,
  FLATTEN,
  type GivenFile,
  MissingFile,
  sizeInWords,
  slicesOf,
  TooLarge,
  type UnpackOptions,
} from '#libs/disk-image';
import { quoted } from '#libs/machine-description';
import { findDescription, openDescribed } from './described';
import type { OpenedMachine } from './machine';
import { openPlainDisks } from './plain';

export type OpenOptions = Omit<UnpackOptions, 'draft'> &
  Readonly<{
    files: readonly GivenFile[];
    /** A folder to make, for what has to be unpacked. It is removed on failure, and otherwise by the caller. */
    scratch: string;
    /** Says that files which nothing describes are raw disks, whatever they look like. */
    format?: 'raw' | undefined;
  }>;

/** Makes a sentence of a refusal. These are the caller's own files, so it may name them. */
function named(error: BadImage): BadImage {
  if (error.file === undefined) return error;
  const reference = error.reference ? ` It names ${quoted(error.reference)}.` : '';
  const [cause, advice] =
    error instanceof MissingFile ? [error.message.replace(`. ${FLATTEN}`, ''), ' Give that too.'] : [error.message, ''];
  return Object.assign(error, { message: `${quoted(error.file)} ${cause}.${reference}${advice}` });
}

function requireSizes({ disks }: OpenedMachine, maxBytes: number): void {
  const large = disks.find(({ sizeBytes }) => sizeBytes > maxBytes);
  if (large)
    throw new TooLarge(
      `The disk ${large.label} has ${sizeInWords(large.sizeBytes)}, and the limit is ${sizeInWords(maxBytes)}.`,
    );
}

/** Frees the room of what was only a step on the way, such as the tar that a sparse disk came in. */
async function removeUnneeded(scratch: string, { disks, checksums }: OpenedMachine): Promise<void> {
  const sources = disks.flatMap(({ source }) => source ?? []);
  const needed = new Set([...sources.flatMap(slicesOf), ...checksums.map(({ file }) => file)].map(({ path }) => path));
  for (let layers = sources; layers.length > 0; layers = layers.flatMap(({ backing }) => backing ?? []))
    for (const { replayed } of layers) if (replayed) needed.add(replayed);
  for (const name of await readdir(scratch)) if (!needed.has(join(scratch, name))) await rm(join(scratch, name));
}

/** Throws `BadImage`, `BadDescription`, or ENOSPC. The files are only read. */
export async function openMachine({ files, scratch, format, ...options }: OpenOptions): Promise<OpenedMachine> {
  await mkdir(scratch, { mode: 0o700 });
  try {
    const bundle = await Bundle.of(files, { ...options, draft: () => join(scratch, randomUUID()) });
    const description = await findDescription(bundle, format === 'raw');
    const machine = await (description ? openDescribed(bundle, description) : openPlainDisks(bundle, format));
    requireSizes(machine, options.limits.maxBytes);
    await removeUnneeded(scratch, machine);
    return machine;
  } catch (error) {
    await rm(scratch, { recursive: true, force: true });
    throw error instanceof BadImage ? named(error) : error;
  }
}
