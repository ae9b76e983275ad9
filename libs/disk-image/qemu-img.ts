// What a confined qemu-img does with a disk that has passed inspection.
import { readFile } from 'node:fs/promises';
import { z } from 'zod';
import { BadImage, type DiskSource, MIB, roundUp, SECTOR_BYTES, type Tools } from './disk';
import { argumentOf, nodeOf, slicesOf, sourceArgument } from './nodes';
import { runTool } from './tool';

/** The exit status of a check that found leaked clusters, which only waste space. */
const ONLY_LEAKS = 3;

/** Far above the size of a log that Hyper-V makes. */
const MAX_REPLAY_BYTES = 1024 * MIB;

/** A file to write, and the most that it may hold. */
export type Target = Readonly<{ path: string; maxBytes: number }>;

const withoutPaths = (words: string): string =>
  words
    .replace(/^.*\}'|'json:.*\}'/, 'it')
    .replace(/'?\/proc\/self\/fd\/\d+'?/g, 'it')
    .replaceAll('qemu-img: ', '');

const workBytesOf = (source: DiskSource): number => slicesOf(source).reduce((sum, { sizeBytes }) => sum + sizeBytes, 0);

const extentsSchema = z.array(z.object({ start: z.number(), length: z.number(), offset: z.number().optional() }));

/** The size of the disk, and how far into the file its data reaches. Throws `BadImage` if QEMU cannot read it. */
export async function measure(
  source: DiskSource,
  tools: Tools,
): Promise<Readonly<{ virtualBytes: number; dataEnd: number }>> {
  const { status, words, output } = await runTool(
    tools,
    'qemu-img',
    async (pass) => ['map', '--output=json', await sourceArgument(source, pass, tools.draft)],
    { workBytes: workBytesOf(source) },
  );
  if (status !== 0) throw new BadImage(`is a ${source.format} image that QEMU cannot read: ${withoutPaths(words)}`);
  const extents = extentsSchema.parse(JSON.parse(output));
  return {
    virtualBytes: extents.reduce((end, { start, length }) => Math.max(end, start + length), 0),
    dataEnd: extents.reduce((end, { offset, length }) => Math.max(end, offset === undefined ? 0 : offset + length), 0),
  };
}

/** Throws `BadImage` if the file's tables contradict each other. */
export async function checkQcow2(source: DiskSource, tools: Tools): Promise<void> {
  const { status, words } = await runTool(
    tools,
    'qemu-img',
    async (pass) => ['check', await sourceArgument(source, pass, tools.draft)],
    { workBytes: workBytesOf(source) },
  );
  if (status === 0 || status === ONLY_LEAKS) return;
  throw new BadImage(`is damaged, and fails \`qemu-img check\`: ${withoutPaths(words)}`);
}

/** QEMU replays a VHDX's log only by writing to it. Those writes go to an overlay, so the file stays as it came. */
export async function replayLog(source: DiskSource, tools: Tools): Promise<DiskSource> {
  const [overlay, limits] = [tools.draft(), { maxFileBytes: MAX_REPLAY_BYTES, workBytes: MAX_REPLAY_BYTES }];
  const [replayed, size] = [{ ...source, replayed: overlay }, String(roundUp(source.file.sizeBytes, SECTOR_BYTES))];
  const made = await runTool(
    tools,
    'qemu-img',
    (pass) => ['create', '-f', 'qcow2', pass(overlay, 'create'), size],
    limits,
  );
  if (made.status !== 0) throw new Error(`qemu-img cannot make an overlay: ${made.words}`);
  const { status, words } = await runTool(
    tools,
    'qemu-img',
    async (pass) => ['check', '-r', 'all', argumentOf(await nodeOf(replayed, pass, tools.draft, 'write'))],
    limits,
  );
  if (status !== 0) throw new BadImage(`is damaged: its log cannot be replayed: ${withoutPaths(words)}`);
  return replayed;
}

/** The first sectors of the disk, as a guest would read them. */
export async function readDiskStart(source: DiskSource, sizeBytes: number, tools: Tools): Promise<Buffer> {
  const path = tools.draft();
  const { status, words } = await runTool(
    tools,
    'qemu-img',
    async (pass) => {
      const start = { driver: 'raw', size: sizeBytes, file: await nodeOf(source, pass, tools.draft) };
      return ['convert', '-O', 'raw', argumentOf(start), pass(path, 'create')];
    },
    { maxFileBytes: sizeBytes + MIB },
  );
  if (status !== 0) throw new BadImage(`is damaged, and cannot be read: ${withoutPaths(words)}`);
  return readFile(path);
}

/** The same input gives the same bytes, so a repeated upload has the same digest. Past `maxBytes`, it fails with ENOSPC. */
export async function convertToQcow2(source: DiskSource, target: Target, tools: Tools): Promise<void> {
  const { status, words } = await runTool(
    tools,
    'qemu-img',
    async (pass) => [
      'convert',
      '-O',
      'qcow2',
      await sourceArgument(source, pass, tools.draft),
      pass(target.path, 'create'),
    ],
    { workBytes: workBytesOf(source), maxFileBytes: target.maxBytes },
  );
  if (status !== 0) throw new BadImage(`is damaged, and cannot be converted: ${withoutPaths(words)}`);
}
