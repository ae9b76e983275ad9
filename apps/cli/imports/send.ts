// Gets the files of an import to its host.
import { Readable } from 'node:stream';
import { ApiError, receivedBytesOf, uploadAll } from '#libs/client';
import { type ImportView, routes } from '#libs/contract';
import { bytes, progressOf } from '#libs/notation';
import { messageOf, proofOfFile } from '#libs/runtime';
import { onFatalSignal, type Session } from '../core';
import { PROGRESS_SPACING_MS } from '../jobs/wait';
import { framesOf } from './frames';
import { FileChanged, type LocalFile, reading } from './local-file';

/** A host on this very machine needs no copy. That is for admins, since it reaches into the host's own files. */
export async function offerInPlace(
  session: Session,
  job: ImportView,
  files: readonly LocalFile[],
): Promise<ImportView> {
  if (process.platform !== 'linux' || !job.takesFiles || receivedBytesOf(job) > 0) return job;
  const links = [];
  for (const file of files) links.push({ path: file.path, proof: await reading(file, proofOfFile) });
  return session.call(routes.linkImportFiles, { ref: job.id, body: { files: links } }).catch((error: unknown) => {
    // The upload works for anyone, and tells of whatever else is wrong.
    if (error instanceof ApiError) return job;
    throw error;
  });
}

export async function upload(session: Session, job: ImportView, files: readonly LocalFile[]): Promise<ImportView> {
  const [client, ref] = [await session.client(), job.id];
  const sumOf = (some: readonly LocalFile[]): number => some.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0);
  const [totalBytes, hadBytes] = [sumOf(files), receivedBytesOf(job)];
  if (hadBytes > 0 && hadBytes < totalBytes)
    session.remark(`Going on with an upload that has reached ${bytes(hadBytes)}.`);
  function send(index: number, offset: number): Promise<ImportView> {
    const [file, before] = [files[index], sumOf(files.slice(0, index))];
    const show = (reached: number): void => {
      const progress = { doing: 'uploading', doneBytes: before + reached, totalBytes };
      session.terminal.progress(progressOf({ progress }), PROGRESS_SPACING_MS);
    };
    const body = Readable.from(file ? framesOf(file, offset, show) : [], { highWaterMark: 4 });
    return client.upload(routes.sendImportFile, { ref, name: String(index), query: { offset, framed: true } }, body);
  }
  const look = (): Promise<ImportView> => session.call(routes.getImport, { ref });
  const onSetback = (error: Error): void => session.terminal.progress(`waiting to go on: ${messageOf(error)}`);
  const advice = `Run the same command to go on with the upload, or drop it with \`drover job cancel ${ref}\`.`;
  try {
    return await onFatalSignal(
      () => uploadAll(job, { send, look, onSetback }),
      () => session.terminal.note(advice),
    );
  } catch (error) {
    if (error instanceof FileChanged) await session.call(routes.cancelJob, { ref });
    else session.terminal.note(advice);
    throw error;
  }
}
