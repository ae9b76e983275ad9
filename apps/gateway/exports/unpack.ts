// An archive's names are only ever compared with those that its manifest implies. Each disk goes to a draft.
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { extract, type Header } from 'tar-stream';
import type { ImageContent, InstanceRequest } from '#libs/domain';
import type { Lease } from '../blobs/lease';
import { ApiProblem } from '../http/problems';
import { MAX_DISK_BYTES } from '../images/captures';
import { takeIn } from '../images/intake';
import {
  badExport,
  decodeManifest,
  entryOf,
  type Manifest,
  MANIFEST_ENTRY,
  MAX_MANIFEST_BYTES,
  notAnExport,
} from './manifest';

type Entry = AsyncIterable<unknown> & Readonly<{ header: Header }>;

export type Unpacked = Readonly<{ request: InstanceRequest; disks: ReadonlyMap<string, ImageContent> }>;

/** Tells the archive's own failures from those of whatever is done with its parts. */
async function* blamingArchive<T>(parts: AsyncIterable<T>): AsyncGenerator<T> {
  try {
    yield* parts;
  } catch (error) {
    throw error instanceof ApiProblem ? error : badExport('is cut short, or is not a plain tar file');
  }
}

async function* bytesOf(entry: Entry): AsyncGenerator<Buffer> {
  for await (const chunk of blamingArchive(entry)) if (Buffer.isBuffer(chunk)) yield chunk;
}

async function readManifest(entry: Entry): Promise<Manifest> {
  const { name, type, size } = entry.header;
  if (name !== MANIFEST_ENTRY || type !== 'file') throw notAnExport(`it does not start with ${MANIFEST_ENTRY}`);
  if (size > MAX_MANIFEST_BYTES) throw badExport(`its manifest is over ${MAX_MANIFEST_BYTES} bytes`);
  return decodeManifest(await buffer(bytesOf(entry)));
}

async function readEntries(lease: Lease, entries: AsyncIterable<Entry>, signal: AbortSignal): Promise<Unpacked> {
  let manifest: Manifest | undefined;
  const disks = new Map<string, ImageContent>();
  for await (const entry of entries) {
    if (!manifest) {
      manifest = await readManifest(entry);
      continue;
    }
    const { name, type, size } = entry.header;
    const disk = manifest.disks.find((listed) => entryOf(listed) === name);
    if (!disk) throw badExport(`holds ${JSON.stringify(name.slice(0, 100))}, which its manifest does not list`);
    if (disks.has(disk.name)) throw badExport(`holds ${name} twice`);
    if (type !== 'file') throw badExport(`${name} is not a plain file`);
    if (size !== disk.sizeBytes) throw badExport(`${name} has ${size} bytes, and its manifest says ${disk.sizeBytes}`);
    const expected = {
      format: 'qcow2',
      checksum: disk.digest,
      announcedBytes: size,
      maxBytes: MAX_DISK_BYTES,
    } as const;
    disks.set(
      disk.name,
      await takeIn(lease, { chunks: bytesOf(entry), field: 'body', part: name, ...expected, signal }),
    );
  }
  if (!manifest) throw notAnExport('it is empty');
  const missing = manifest.disks.find(({ name }) => !disks.has(name));
  if (missing) throw badExport(`is cut short: it lacks ${entryOf(missing)}`);
  return { request: manifest.request, disks };
}

/** Checks an export, and keeps its disks as blobs of the lease. */
export async function unpackExport(
  lease: Lease,
  chunks: AsyncIterable<Buffer>,
  signal: AbortSignal,
): Promise<Unpacked> {
  const source = Readable.from(chunks, { objectMode: false });
  const archive = extract();
  source.on('error', (error) => archive.destroy(error)).pipe(archive);
  try {
    return await readEntries(lease, blamingArchive(archive), signal);
  } finally {
    source.destroy();
  }
}
