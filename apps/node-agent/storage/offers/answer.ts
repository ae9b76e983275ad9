// Answers one request of a host that has an offer's key. A request names no path: it can only pick among the files that
// the offer's disks have.
import type { Duplex } from 'node:stream';
import type { DiskSpec, Offer } from '#libs/control';
import { Failure, MAX_FRAME_BYTES, sendFrame, waitAtMost } from '#libs/runtime';
import { files } from '../../system/files';
import { dataIn } from '../../system/files/data';
import type { Disks } from '../disks';
import { memoryPathOf } from '../jobs/pairs';
import { diskInUse } from '../locks';
import { DirDisk, refuseInner } from '../pools/dir/dir-disk';
import { sourceOf } from '../pools/dir/dir-draft';
import { progressOn } from '../progress';
import { FRAME, type Listing, type Request, sendJson, type WantedFile } from './wire';

const PROGRESS_MS = 1000;

const NOT_OFFERED = 'That file is not on offer.';

function offered(disks: Disks, offer: Offer, id: string): { spec: DiskSpec; disk: DirDisk } {
  const spec = offer.disks.find((each) => each.id === id);
  if (!spec) throw new Failure(NOT_OFFERED);
  const disk = disks.diskOf(spec);
  if (!(disk instanceof DirDisk)) throw new Failure('Only a disk in a folder can be handed to another host.');
  return { spec, disk };
}

async function list(disks: Disks, spec: DiskSpec, disk: DirDisk, signal: AbortSignal): Promise<Listing> {
  await disks.reach([spec]);
  await disks.images.holding([spec], () => disks.ensure(spec, signal));
  if ((await disk.describe())?.inUse) await refuseInner(await disk.layers.read());
  else await disk.prepareToCopy(undefined, signal);
  const { manifest, bytes, lengths } = await sourceOf(await disk.layers.read());
  return { manifest, bytes, lengths, sideFiles: await disks.sideFilesOf(spec).suffixes() };
}

async function pathOf(disks: Disks, offer: Offer, file: WantedFile): Promise<string> {
  if (file.want === 'memory') {
    const memory = offer.files.find(({ id }) => id === file.id);
    if (!memory) throw new Failure(NOT_OFFERED);
    await disks.refresh([memory]);
    return memoryPathOf(disks, memory);
  }
  const { spec, disk } = offered(disks, offer, file.id);
  if (file.want === 'side-file') return disks.sideFilesOf(spec).pathOf(file.suffix);
  const { manifest, pathOf } = await disk.layers.read();
  if (!manifest.layers.some(({ name }) => name === file.layer)) throw new Failure(NOT_OFFERED);
  if (file.layer === manifest.top && (await disk.describe())?.inUse) throw diskInUse();
  return pathOf(file.layer);
}

async function sendFile(socket: Duplex, path: string, from: number): Promise<void> {
  const { length } = await files.usage(path);
  let sending: Promise<void> = Promise.resolve();
  const sendPiece = async (position: number, piece: Buffer): Promise<void> => {
    const stretches = dataIn(piece);
    for (const { start, end } of stretches)
      await sendFrame(socket, FRAME.data, position + start, piece.subarray(start, end));
    if (stretches.length === 0) await sendFrame(socket, FRAME.data, position + piece.length);
  };
  for (let position = from; position < length; position += MAX_FRAME_BYTES) {
    const [piece] = await Promise.all([
      files.readData(path, position, Math.min(MAX_FRAME_BYTES, length - position)),
      sending,
    ]);
    sending = sendPiece(position, piece);
  }
  await sending;
  await sendFrame(socket, FRAME.end, length);
}

/** Listings of one disk wait for each other, since a host that asks again must not begin a second conversion. */
const listings = new Map<string, Promise<Listing>>();

export async function answer(
  disks: Disks,
  offer: Offer,
  request: Request,
  socket: Duplex,
  signal: AbortSignal,
): Promise<void> {
  if ('file' in request) return sendFile(socket, await pathOf(disks, offer, request.file), request.from);
  const { spec, disk } = offered(disks, offer, request.disk);
  const { location } = disk;
  const listing = listings.get(location) ?? list(disks, spec, disk, signal).finally(() => listings.delete(location));
  listings.set(location, listing);
  while (!(await waitAtMost(PROGRESS_MS, listing))) {
    await sendFrame(socket, FRAME.data, progressOn([location, ...disks.images.pathsOf([spec])])?.doneBytes ?? 0);
  }
  await sendJson(socket, await listing);
}
