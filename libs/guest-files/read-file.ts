// Reads one file or folder from a guest's disks. A file system from a guest is input that no kernel is safe from, so
// the kernel that mounts it is that of a throwaway guest.
import { Failure } from '#libs/runtime';
import { shown, toBytes } from './calls';
import { Guest } from './guest';
import type { GuestDisk } from './launch';
import { search } from './search';

type Request = Readonly<{
  /** The first is searched. The others are there for volumes that span disks, and for what its fstab mounts. */
  disks: readonly GuestDisk[];
  path: string;
  /** A partition's number, or the name of an LVM volume. */
  partition?: string;
  signal: AbortSignal;
  /** How long the guest may go without progress. */
  stallMs?: number;
}>;

/** A folder comes as a tar, whose size is not known ahead. */
type GuestFile = Readonly<{ bytes: number | null; isFolder: boolean; chunks: AsyncIterable<Buffer> }>;

/** As in Linux. */
const MAX_PATH_BYTES = 4095;

function checkName(what: string, text: string): void {
  if (text === '' || text.includes('\0') || Buffer.byteLength(text) > MAX_PATH_BYTES) {
    throw new Failure(`A ${what} must have 1 to ${MAX_PATH_BYTES} bytes, and no NUL among them.`);
  }
}

async function* exactly(bytes: number, chunks: AsyncIterable<Buffer>, what: string): AsyncGenerator<Buffer> {
  let left = bytes;
  for await (const chunk of chunks) {
    left -= chunk.length;
    if (left < 0) throw new Failure(`Cannot read ${what}: it goes on past its size of ${bytes} bytes.`);
    yield chunk;
  }
  if (left > 0) throw new Failure(`Cannot read ${what}: it ends after ${bytes - left} of its ${bytes} bytes.`);
}

/** A generator's own `finally` would not do: it never runs if that is returned before it has started. */
function stoppingAfter(chunks: AsyncIterator<Buffer>, guest: Guest): AsyncIterable<Buffer> {
  const end = async (): Promise<IteratorResult<Buffer>> => {
    await guest.stop();
    return { done: true, value: undefined };
  };
  const next = (): Promise<IteratorResult<Buffer>> =>
    chunks.next().then(
      (result) => (result.done ? end() : result),
      async (error: unknown) => {
        await guest.stop();
        throw error;
      },
    );
  return { [Symbol.asyncIterator]: () => ({ next, return: end }) };
}

async function open(guest: Guest, { disks, path, partition }: Request): Promise<GuestFile> {
  await guest.start(disks);
  const query = {
    disk: toBytes(disks[0]?.name ?? ''),
    path: toBytes(path),
    partition: partition && toBytes(partition),
  };
  const { tree, found } = await search((...words) => guest.call(...words), query);
  const { kind, names, bytes } = found;
  const what = shown(query.path);
  if (kind === 'file') {
    const chunks = guest.receive(['send', `if=${tree.placeOf(names)}`], what);
    return { bytes, isFolder: false, chunks: stoppingAfter(exactly(bytes, chunks, what), guest) };
  }
  if (kind !== 'folder') throw new Failure(`${what} is a device, a pipe or a socket, so it has no content.`);
  await tree.attachBelow(found);
  const chunks = guest.receive(['send_folder', tree.placeOf(names.slice(0, -1)), names.at(-1) ?? '.'], what);
  return { bytes: null, isFolder: true, chunks: stoppingAfter(chunks, guest) };
}

/** Resolves once the file is found. The guest is gone when `chunks` has ended, is returned, or the signal is aborted. */
export async function readGuestFile(request: Request): Promise<GuestFile> {
  checkName('path', request.path);
  if (request.partition !== undefined) checkName('partition', request.partition);
  const guest = new Guest(request.signal, request.stallMs);
  try {
    return await open(guest, request);
  } catch (error) {
    await guest.stop();
    throw error;
  }
}
