// Sends the files of an import, and goes on from where its host has got to whenever that is cut short.
import type { ImportView } from '#libs/contract';
import { ApiError, UnreachableError } from './errors';
import { sleep } from './retry';

export type Uploading = Readonly<{
  look(): Promise<ImportView>;
  /** Sends some or all of that file from `offset` on. */
  send(file: number, offset: number): Promise<ImportView>;
  onSetback(error: Error): void;
  signal?: AbortSignal;
}>;

/** Long enough for a gateway or a host to be rebooted. */
const PATIENCE_MS = 600_000;
const PAUSES_MS = { first: 200, longest: 3000 };

/** A host that refuses may just have restarted, or have got a damaged frame. One that goes on refusing means it. */
const MAX_REFUSALS = 5;

const isOutage = (error: unknown): error is Error =>
  error instanceof UnreachableError || (error instanceof ApiError && (error.status === 503 || error.status === 429));

const isRefusal = (error: unknown): error is Error => error instanceof ApiError && error.code === 'conflict';

export const receivedBytesOf = ({ files }: ImportView): number =>
  files.reduce((sum, { receivedBytes }) => sum + (receivedBytes ?? 0), 0);

/** Gives the import once its host has every file, or once it wants no more. */
export async function uploadAll(first: ImportView, uploading: Uploading): Promise<ImportView> {
  let setbacks = { count: 0, refusals: 0, since: performance.now(), atBytes: receivedBytesOf(first) };
  for (let known: ImportView | undefined = first; ;) {
    uploading.signal?.throwIfAborted();
    try {
      known ??= await uploading.look();
      const atBytes = receivedBytesOf(known);
      if (atBytes > setbacks.atBytes) setbacks = { count: 0, refusals: 0, since: performance.now(), atBytes };
      const next: number = known.files.findIndex(({ receivedBytes, sizeBytes }) => receivedBytes !== sizeBytes);
      if (!known.takesFiles || next < 0) return known;
      const offset: number | null | undefined = known.files[next]?.receivedBytes;
      if (typeof offset !== 'number') throw new UnreachableError(known.host ?? '', 'its host does not answer', false);
      known = await uploading.send(next, offset);
    } catch (error) {
      if (!isOutage(error) && !isRefusal(error)) throw error;
      if (setbacks.count === 0) setbacks.since = performance.now();
      if (isRefusal(error)) setbacks.refusals += 1;
      if (setbacks.refusals > MAX_REFUSALS || performance.now() - setbacks.since > PATIENCE_MS) throw error;
      uploading.onSetback(error);
      await sleep(Math.min(PAUSES_MS.longest, PAUSES_MS.first * 2 ** setbacks.count++));
      known = undefined;
    }
  }
}
