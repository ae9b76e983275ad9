import { bytesSubject } from '#libs/bus';
import { NOT_IN_BACKUP } from '#libs/control';
import type { Session } from '#libs/disk-backup';
import { type GuestDisk, NoSuchFile, readGuestFile } from '#libs/guest-files';
import { serveDisk } from '#libs/nbd';
import { Failure } from '#libs/runtime';
import { diskFileOf } from '../manifest';
import type { Task } from '../task';
import { readNotingDamage } from './damage';

/** The one that is asked for comes first. The others may hold parts of its LVM volumes. */
function disksOf(task: Task, session: Session, first: string): GuestDisk[] {
  const { snapshot, disks } = task.storedBackup.stored;
  const names = [first, ...disks.map(({ name }) => name).filter((name) => name !== first)];
  return names.map((name) => ({
    name,
    serve: async (socket) => serveDisk(socket, await session.openDisk(snapshot, diskFileOf(name))),
  }));
}

async function* chunksOf(task: Task, session: Session, signal: AbortSignal): AsyncGenerator<Buffer> {
  const { path = '', disk = '', partition } = task.job.work.file ?? {};
  task.step('looking for the file');
  const request = { disks: disksOf(task, session, disk), path, partition, signal };
  const { bytes, chunks } = await readGuestFile(request).catch((error: unknown) => {
    throw error instanceof NoSuchFile ? new Failure(`${NOT_IN_BACKUP}: ${error.message}`) : error;
  });
  const { onProgress } = task.step('sending the file');
  let doneBytes = 0;
  for await (const chunk of chunks) {
    onProgress((doneBytes += chunk.length), bytes);
    yield chunk;
  }
}

/** The guest boots when the gateway asks for the first piece. */
export async function getFile(task: Task): Promise<void> {
  if (task.job.claim?.attempt !== 1) throw new Failure('its backup-worker stopped');
  const over = new AbortController();
  const signal = AbortSignal.any([task.signal, over.signal]);
  await readNotingDamage(task, (session) =>
    task.bus.requests
      .offer(bytesSubject(task.job.id), chunksOf(task, session, signal), signal)
      .finally(() => over.abort()),
  );
}
