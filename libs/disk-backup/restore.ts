import { NbdClient, type NbdTarget } from '#libs/nbd';
import { inParallel } from '#libs/restic';
import { Failure } from '#libs/runtime';
import { batchesOf, batchSizeOf, type Job, meter } from './job';
import { type OpenSnapshot, StoredFile } from './snapshot-reader';
import type { Session, Watch } from './types';

function* blobsWithData(file: StoredFile): Generator<number> {
  for (let blob = 0; blob < file.count; blob++) if (!file.isZero(blob)) yield blob;
}

async function sizeOf(target: NbdTarget, signal: AbortSignal): Promise<number> {
  const client = await NbdClient.connect(target, { signal });
  client.close();
  return client.bytes;
}

export async function restore(
  job: Job,
  snapshot: OpenSnapshot,
  disks: Parameters<Session['restore']>[1],
  watch: Watch,
): Promise<void> {
  const { pool, lanes } = job.locked;
  pool.warmUp();
  const planned = [];
  let totalBytes = 0;
  for (const { file: name, target } of disks) {
    const [file, room] = [new StoredFile(job, snapshot, name), await sizeOf(target, job.signal)];
    if (room < file.bytes) throw new Failure(`${name} has ${file.bytes} bytes, and the disk for it only ${room}.`);
    const blobs = Uint32Array.from(blobsWithData(file));
    totalBytes += blobs.reduce((sum, blob) => sum + file.offsetOf(blob + 1) - file.offsetOf(blob), 0);
    planned.push({ file, target, room, blobs });
  }
  const advance = meter(watch, totalBytes);
  for (const { file, target, room, blobs } of planned) {
    await job.withLink(target, room, (link) =>
      inParallel(batchesOf(blobs, batchSizeOf(blobs.length, lanes)), lanes, async (batch) => {
        const places = batch.map((blob) => ({ offset: file.offsetOf(blob), copies: file.copiesOf(blob) }));
        await job.run('bulk', 'restoreBlobs', { link, blobs: places }, { advance });
      }),
    );
  }
}
