// The tasks that read blobs. Nothing leaves them unless its tag and its id are right.
import { type Copy, DamagedData, decodeTree, findFault, inParallel, openBlob, type Pack } from '#libs/restic';
import { packPath, type TreeFile } from '#libs/restic';
import { Failure } from '#libs/runtime';
import { ZEROS } from '../blocks';
import { blockSpares, type Context, withDisk } from './context';
import type { Copies, Tasks } from './messages';

const BLOBS_AT_ONCE = 4;
/** A cluster of qcow2. Zeros of this size stay holes. */
const HOLE_BYTES = 64 << 10;

const readCopy = ({ repository }: Context, copy: Copy, into: Buffer): Promise<boolean> =>
  blockSpares.lend(
    copy.length,
    async (sealed) =>
      (await repository.backend.loadPart(packPath(copy.pack), copy.offset, sealed)) &&
      openBlob(repository.key, copy, sealed, into),
  );

const plainLengthOf = (copies: Copies): number => copies[0]?.plainLength ?? 0;

async function readAny(context: Context, copies: Copies, into: Buffer): Promise<Buffer> {
  for (const copy of copies) if (await readCopy(context, copy, into)) return into;
  const packs = [...new Set(copies.map(({ pack }) => pack))];
  throw new DamagedData(`The store's pack ${packs.join(' and ')} is damaged or missing.`, packs);
}

export async function readBlob(copies: Copies, context: Context): Promise<Uint8Array> {
  const plain = await readAny(context, copies, Buffer.allocUnsafeSlow(plainLengthOf(copies)));
  context.handOver(plain);
  return plain;
}

export async function readTree(copies: Copies, context: Context): Promise<TreeFile[]> {
  const files = decodeTree(await readAny(context, copies, Buffer.allocUnsafeSlow(plainLengthOf(copies))));
  if (!files) throw new Failure("The snapshot's list of files is in a form that drover does not know.");
  for (const { ids } of files) context.handOver(ids);
  return files;
}

function dataRunsOf(plain: Buffer): { start: number; end: number }[] {
  const runs: { start: number; end: number }[] = [];
  for (let start = 0; start < plain.length; start += HOLE_BYTES) {
    const end = Math.min(start + HOLE_BYTES, plain.length);
    if (plain.compare(ZEROS, 0, end - start, start, end) === 0) continue;
    const last = runs.at(-1);
    if (last?.end === start) last.end = end;
    else runs.push({ start, end });
  }
  return runs;
}

/** Each task flushes, so the target's disk works while other tasks decode, and little is left to flush at the end. */
export function restoreBlobs({ link, blobs }: Tasks['restoreBlobs']['input'], context: Context): Promise<null> {
  return withDisk(link, context.signal, async (disk) => {
    await inParallel(blobs, BLOBS_AT_ONCE, ({ offset, copies }) =>
      blockSpares.lend(plainLengthOf(copies), async (plain) => {
        await readAny(context, copies, plain);
        const runs = dataRunsOf(plain);
        await inParallel(runs, runs.length, ({ start, end }) => disk.write(offset + start, plain.subarray(start, end)));
        context.advance(plain.length);
      }),
    );
    await disk.flush();
    return null;
  });
}

export async function checkCopies(copies: Copies, context: Context): Promise<Copy[]> {
  const damaged: Copy[] = [];
  await inParallel(copies, BLOBS_AT_ONCE, async (copy) => {
    if (!(await blockSpares.lend(copy.plainLength, (plain) => readCopy(context, copy, plain)))) damaged.push(copy);
    context.advance(copy.length);
  });
  return damaged;
}

export const checkPack = async (pack: Pack, { repository }: Context): Promise<string | undefined> =>
  findFault(repository.key, pack, await repository.backend.load(packPath(pack.id)));
