// Fetches what another host offers. That host may have been broken into, so nothing that it says becomes a path unless a
// schema has passed it, and no layer keeps a header that names another file.
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'node:tls';
import { type DiskSpec, type JobOrder, type MemoryFile } from '#libs/control';
import { faultOfQcow2Header } from '#libs/disk-image';
import { BadFrame, Failure, type Frame, framesOf, identityOf, keyedTlsClient, messageOf } from '#libs/runtime';
import { files } from '../../system/files';
import { type Meter, SYNC_EVERY_BYTES } from '../copy-file';
import type { Disks } from '../disks';
import { fileNameOf } from '../images/image-cache';
import { memoryPathOf } from '../jobs/pairs';
import type { DirDraft } from '../pools/dir/dir-draft';
import { readHead } from '../qemu-img';
import type { SideFiles } from '../side-files';
import { makeOnce } from '../temp-files';
import { FRAME, type Listing, listingSchema, type Request, sendJson, SILENCE_MS, type WantedFile } from './wire';

export type OtherHost = NonNullable<JobOrder['source']>;

const RETRY_MS = 250;
const MAX_SIDE_FILE_BYTES = 256 << 20;
const MAX_MEMORY_BYTES = 2 ** 45;

/** Where a qcow2 header says at which place, and how long, the name of its backing file is. */
const BACKING_NAME = { at: 8, bytes: 12 };

const nonsense = (what: string): Failure => new Failure(`The other host sent ${what}.`);

/**
 * Gives the frames of the answer. The other host may have yet to hear of its offer, or its agent may be restarting, so a
 * connection that fails is made again, with the request as it is then.
 */
async function* ask(
  { address, port, key }: OtherHost,
  request: () => Request,
  { signal }: Meter,
): AsyncGenerator<Frame> {
  for (let heardAt = performance.now(); ;) {
    signal?.throwIfAborted();
    const socket = connect({ host: address, port, ...keyedTlsClient(key, identityOf(key)) });
    const drop = (): void => void socket.destroy(new Error('it does not answer'));
    let cause = 'it closed the connection';
    socket
      .on('error', () => undefined)
      .setTimeout(SILENCE_MS, drop)
      .setNoDelay();
    socket.once('secureConnect', () => void sendJson(socket, request()).catch(drop));
    signal?.addEventListener('abort', drop);
    try {
      for await (const frame of framesOf(socket)) {
        if (frame.kind === FRAME.refusal)
          throw new Failure(`On the other host: ${frame.bytes.toString('utf8', 0, 400)}`);
        yield frame;
        heardAt = performance.now();
      }
    } catch (error) {
      if (error instanceof Failure) throw error;
      if (error instanceof BadFrame) throw nonsense('a piece that is too large');
      cause = messageOf(error);
    } finally {
      signal?.removeEventListener('abort', drop);
      socket.destroy();
    }
    if (performance.now() - heardAt > SILENCE_MS) throw new Failure(`Cannot fetch from ${address}:${port}: ${cause}`);
    await sleep(RETRY_MS, undefined, { signal });
  }
}

async function receive(host: OtherHost, file: WantedFile, to: string, maxBytes: number, meter: Meter): Promise<number> {
  let [from, synced] = [0, 0];
  let writing: Promise<void> = Promise.resolve();
  await files.create(to);
  try {
    for await (const { kind, position, bytes } of ask(host, () => ({ file, from }), meter)) {
      const end = position + bytes.length;
      if (position < from || end > maxBytes) throw nonsense('a piece that lies outside its file');
      await writing;
      meter.add(end - from);
      from = end;
      if (kind === FRAME.end) break;
      if (bytes.length === 0) continue;
      const mustSync = end - synced >= SYNC_EVERY_BYTES;
      if (mustSync) synced = end;
      // The next piece arrives meanwhile.
      writing = files.writeAt(to, position, bytes).then(() => (mustSync ? files.sync(to) : undefined));
      writing.catch(() => undefined);
    }
  } finally {
    await writing.catch(() => undefined);
  }
  await files.truncate(to, from);
  await files.sync(to);
  return from;
}

const fetchFile = (...args: Parameters<typeof receive>): Promise<number> => args[4].during(receive(...args));

async function fetchListing(host: OtherHost, disk: string, meter: Meter): Promise<Listing> {
  let worked = 0;
  for await (const { kind, position, bytes } of ask(host, () => ({ disk }), meter)) {
    if (kind === FRAME.json) {
      try {
        return listingSchema.parse(JSON.parse(String(bytes)));
      } catch {
        break;
      }
    }
    meter.add(position === worked ? 0 : 1);
    worked = position;
  }
  throw nonsense('a list of layers that makes no sense');
}

async function makeHarmless(path: string): Promise<void> {
  await files.writeAt(path, BACKING_NAME.at, Buffer.alloc(BACKING_NAME.bytes));
  const fault = faultOfQcow2Header(await readHead(path));
  if (fault) throw nonsense(`a layer that ${fault}`);
  await files.sync(path);
}

export type Destination = Readonly<{ spec: DiskSpec; draft: DirDraft; beside: SideFiles }>;

/** Fills the draft from the other host's disk `id`, and puts that disk's files beside it. */
export async function fetchDisk(
  host: OtherHost,
  id: string,
  { spec, draft, beside }: Destination,
  which: 'all' | 'frozen',
  meter: Meter,
): Promise<void> {
  const { sideFiles, ...listing } = await meter.during(fetchListing(host, id, meter));
  const { image } = listing.manifest;
  if (image !== null && image !== (spec.image && fileNameOf(spec.image)))
    throw nonsense('a disk that lies on another image');
  const copy = async (layer: string, to: string): Promise<void> => {
    const length = listing.lengths[layer] ?? 0;
    if ((await fetchFile(host, { want: 'layer', id, layer }, to, length, meter)) !== length)
      throw nonsense('part of a layer');
    await makeHarmless(to);
  };
  await draft.copy({ ...listing, copy }, which, meter);
  for (const suffix of sideFiles) {
    await beside.put(suffix, (temp) =>
      fetchFile(host, { want: 'side-file', id, suffix }, temp, MAX_SIDE_FILE_BYTES, meter),
    );
  }
}

export async function fetchMemory(
  disks: Disks,
  host: OtherHost,
  wanted: readonly Readonly<{ from: MemoryFile; to: MemoryFile }>[],
  meter: Meter,
): Promise<void> {
  for (const { from, to } of wanted) {
    await disks.refresh([to]);
    await makeOnce(memoryPathOf(disks, to), (temp) =>
      fetchFile(host, { want: 'memory', id: from.id }, temp, MAX_MEMORY_BYTES, meter),
    );
  }
}
