import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import type { ClusterEvent } from '#libs/domain';
import { blobEntry, CHUNK_BYTES, encodeManifest, keyEntry, logEntry, type Manifest, MANIFEST_ENTRY } from './format';
import { type Chunks, type Entry, entryOf, packSealed } from './sealed-tar';

type Sequence<T> = AsyncIterable<T> | Iterable<T>;

export type BlobSource = Readonly<{ hex: string; sizeBytes: number; chunks: Chunks }>;

export type BackupSources = Readonly<{
  manifest: Manifest;
  keys: ReadonlyMap<string, Buffer>;
  /** The log from its start, in pages of any size. */
  log: Sequence<readonly ClusterEvent[]>;
  blobs: Sequence<BlobSource>;
}>;

/** The bytes of a backup. The sources are read only as fast as these are. */
export const writeBackup = (sources: BackupSources): AsyncGenerator<Buffer> => packSealed(entriesOf(sources));

async function* entriesOf({ manifest, keys, log, blobs }: BackupSources): AsyncGenerator<Entry> {
  yield entryOf(MANIFEST_ENTRY, encodeManifest(manifest));
  for (const [name, content] of keys) yield entryOf(keyEntry(name), content);
  for await (const { position, text } of chunksOf(log)) yield entryOf(logEntry(position), await promisify(gzip)(text));
  for await (const { hex, sizeBytes, chunks } of blobs)
    yield { header: { name: blobEntry(hex), size: sizeBytes }, chunks };
}

async function* chunksOf(log: BackupSources['log']): AsyncGenerator<Readonly<{ position: number; text: string }>> {
  let chunk: { position: number; text: string } | undefined;
  for await (const page of log) {
    for (const event of page) {
      chunk ??= { position: event.position, text: '' };
      chunk.text += `${JSON.stringify(event)}\n`;
      if (chunk.text.length < CHUNK_BYTES) continue;
      yield chunk;
      chunk = undefined;
    }
  }
  if (chunk) yield chunk;
}
