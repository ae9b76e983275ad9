// Uploads the files of an import from a browser, which cannot stream a body, and so sends a part in each request.
import crc32 from 'crc/calculators/crc32';
import { type BrowserClient, uploadAll } from '#libs/client/browser';
import { type BeginImportRequest, type ImportView, routes } from '#libs/contract';
import { type Crc32, headOf, MAX_FRAME_BYTES, withoutZeros } from '#libs/upload';
import { addressOf } from '../shell/scope';

const PART_BYTES = 32 << 20;

/** The library takes an earlier value of 0 for another seed, where zlib takes it for the usual one. */
const checksum: Crc32 = (bytes, earlier = 0) => crc32(bytes, earlier === 0 ? undefined : earlier) >>> 0;

/** A browser refuses to read a file that has changed since it was chosen, so its time is enough to know it by. */
export function listingOf(files: readonly File[]): Pick<BeginImportRequest, 'files' | 'fingerprint'> {
  const times = files.map(({ lastModified }) => lastModified);
  return {
    files: files.map(({ name, size }) => ({ name, sizeBytes: size })),
    fingerprint: `${Math.max(...times)}-${checksum(new TextEncoder().encode(times.join()))}`,
  };
}

async function partOf(file: File, from: number): Promise<Blob> {
  const frames: BlobPart[] = [];
  for (let offset = from; offset < Math.min(file.size, from + PART_BYTES); offset += MAX_FRAME_BYTES) {
    const data = new Uint8Array(await file.slice(offset, offset + MAX_FRAME_BYTES).arrayBuffer());
    for (const piece of withoutZeros({ offset, data })) {
      const start = piece.offset - offset;
      frames.push(headOf(piece, checksum), data.subarray(start, start + piece.data.length));
    }
  }
  return new Blob(frames);
}

type Sending = Readonly<{ signal: AbortSignal; onSetback: (error: Error | undefined) => void }>;

/** `files` are in the order of the import's. */
export function sendFiles(
  client: BrowserClient,
  job: ImportView,
  files: readonly File[],
  sending: Sending,
): Promise<ImportView> {
  const { signal, onSetback } = sending;
  const { ref, query } = addressOf(job);
  return uploadAll(job, {
    ...sending,
    look: () => client.call(routes.getImport, { ref, query, signal }),
    async send(index, offset) {
      const target = { ref, name: String(index), query: { ...query, offset, framed: true }, signal };
      const sent = await client.upload(
        routes.sendImportFile,
        target,
        await partOf(files[index] ?? new File([], ''), offset),
      );
      onSetback(undefined);
      return sent;
    },
  });
}
