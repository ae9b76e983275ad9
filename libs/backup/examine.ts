import { createHash } from 'node:crypto';
import { PassThrough } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import { type Cluster, type ClusterEvent, digestsInUse, type Head } from '#libs/domain';
import { LogFold } from './fold';
import {
  BadBackup,
  blobHexIn,
  damaged,
  decodeManifest,
  keyNameIn,
  logEntry,
  type Manifest,
  MANIFEST_ENTRY,
  MAX_CHUNK_BYTES,
  MAX_SMALL_BYTES,
  notABackup,
  quoted,
} from './format';
import { type Chunks, type Entry, unpackSealed } from './sealed-tar';

const MAX_KEYS = 64;

/** Gets the parts that are too large to keep, as they pass. None is to be trusted until the whole has been examined. */
export type Receiver = Readonly<{
  /** Those that follow `head`. */
  events?: (head: Head, events: readonly ClusterEvent[]) => Promise<void>;
  /** It has to read them all. They fail at their end unless they match `hex`. */
  blob?: (hex: string, chunks: Chunks) => Promise<void>;
}>;

export type Examined = Readonly<{
  manifest: Manifest;
  /** What its log folds to. */
  cluster: Cluster;
  keys: ReadonlyMap<string, Buffer>;
  blobs: ReadonlySet<string>;
  sha256: string;
}>;

export type BackupSummary = Manifest &
  Readonly<{
    hosts: number;
    instances: number;
    keys: readonly string[];
    blobs: number;
    /** The log names these, and the gateway did not have them. */
    missingBlobs: readonly string[];
  }>;

/** Reads a whole backup and checks all of it. Memory grows with the live entities, and not with the log or the blobs. */
export async function examineBackup(name: string, source: Chunks, receiver: Receiver = {}): Promise<Examined> {
  const reading = new Reading(receiver);
  try {
    return reading.finish(await unpackSealed(source, (entry) => reading.take(entry)));
  } catch (error) {
    throw error instanceof BadBackup ? new BadBackup(`${name} ${error.message}`) : error;
  }
}

/** The same bytes. They fail, at their end at the latest, unless they are a backup that could be restored. */
export async function* whileExamined(name: string, source: Chunks): AsyncGenerator<Buffer> {
  const copy = new PassThrough().on('error', () => undefined);
  const examined = examineBackup(name, copy);
  // A write waits for its reader, and so must be told if there is none any more.
  examined.catch(() => copy.destroy());
  try {
    for await (const chunk of source) {
      if (!copy.destroyed && !copy.write(chunk)) await drainedOrClosed(copy);
      if (copy.destroyed) await examined;
      yield chunk;
    }
    copy.end();
    await examined;
  } finally {
    copy.destroy();
  }
}

const drainedOrClosed = (stream: PassThrough): Promise<void> =>
  new Promise((resolve) => {
    const done = (): void => {
      stream.off('drain', done).off('close', done);
      resolve();
    };
    stream.on('drain', done).on('close', done);
  });

export const summaryOf = ({ manifest, cluster, keys, blobs }: Examined): BackupSummary => ({
  ...manifest,
  hosts: cluster.hosts.size,
  instances: cluster.instances.size,
  keys: [...keys.keys()],
  blobs: blobs.size,
  missingBlobs: [...digestsInUse(cluster)].filter((digest) => !blobs.has(digest)),
});

class Reading {
  private manifest: Manifest | undefined;
  private readonly fold = new LogFold();
  private readonly keys = new Map<string, Buffer>();
  private readonly blobs = new Set<string>();

  constructor(private readonly receiver: Receiver) {}

  async take(entry: Entry): Promise<void> {
    const { name, type } = entry.header;
    if (!this.manifest && name !== MANIFEST_ENTRY) throw notABackup();
    if (type !== 'file') throw damaged(`${quoted(name)} is not a plain file`);
    const [key, hex] = [keyNameIn(name), blobHexIn(name)];
    if (!this.manifest) this.manifest = decodeManifest(await contentOf(entry, MAX_SMALL_BYTES));
    else if (name === logEntry(this.fold.cluster.position + 1)) await this.takeEvents(entry);
    else if (hex && !this.blobs.has(`sha256:${hex}`)) await this.takeBlob(hex, entry);
    else if (key && !this.keys.has(key) && this.keys.size < MAX_KEYS)
      this.keys.set(key, await contentOf(entry, MAX_SMALL_BYTES));
    else throw damaged(`it holds ${quoted(name)}, which does not belong there`);
  }

  finish(sha256: string): Examined {
    const { manifest, fold, keys, blobs } = this;
    if (!manifest) throw notABackup();
    fold.finish(manifest);
    return { manifest, cluster: fold.cluster, keys, blobs, sha256 };
  }

  private async takeEvents(entry: Entry): Promise<void> {
    const packed = await contentOf(entry, MAX_CHUNK_BYTES);
    const text = await promisify(gunzip)(packed, { maxOutputLength: MAX_CHUNK_BYTES }).catch(() => {
      throw damaged(`${entry.header.name} cannot be unpacked`);
    });
    const lines = text.toString().trimEnd().split('\n');
    const { head } = this.fold.cluster;
    const events = lines.map((line) => this.fold.add(line));
    await this.receiver.events?.(head, events);
  }

  private async takeBlob(hex: string, { header, chunks }: Entry): Promise<void> {
    async function* verified(): AsyncGenerator<Buffer> {
      const hash = createHash('sha256');
      for await (const chunk of chunks) {
        hash.update(chunk);
        yield chunk;
      }
      if (hash.digest('hex') !== hex) throw damaged(`${header.name} does not match its digest`);
    }
    await (this.receiver.blob ?? discard)(hex, verified());
    this.blobs.add(`sha256:${hex}`);
  }
}

async function discard(_hex: string, chunks: Chunks): Promise<void> {
  const iterator = chunks[Symbol.asyncIterator]();
  while (!(await iterator.next()).done);
}

function contentOf({ header: { name, size }, chunks }: Entry, maxBytes: number): Promise<Buffer> {
  if (size > maxBytes) throw damaged(`${name} is over ${maxBytes} bytes`);
  return buffer(chunks);
}
