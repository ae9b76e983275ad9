// Serves a backup to the guest that is being filled from it, wherever and whenever that runs. The log ends the job, so
// whatever goes wrong here is tried again: meanwhile the guest's reads wait.
import { answerSchemas, type StateFiles } from '#libs/control';
import type { Session } from '#libs/disk-backup';
import { ROOT_DISK, type Volume, volumesOfJob } from '#libs/domain';
import { messageOf, pause } from '#libs/runtime';
import { feedDisk } from '../feed';
import { ask } from '../host-export';
import { diskFileOf, readState } from '../manifest';
import type { Task } from '../task';
import { readNotingDamage } from './damage';

const LOOK_MS = 20;
const RETRY_MS = 2000;

async function serve(
  task: Task,
  session: Session,
  volume: Volume,
  files: StateFiles,
  signal: AbortSignal,
): Promise<void> {
  const name = volume.behind?.disk ?? ROOT_DISK;
  const disk = await session.openDisk(task.storedBackup.stored.snapshot, diskFileOf(name));
  const runOf = (): Readonly<{ id: string; host: string }> | null | undefined =>
    task.cluster.instances.get(volume.instance ?? '')?.run;
  for (let restMs = 0; ; restMs ||= LOOK_MS) {
    await pause(restMs, signal);
    if (signal.aborted) return;
    const run = runOf();
    if (!run) continue;
    const call = { call: 'open-feed', run: run.id, disk: volume.disk, files: name === ROOT_DISK ? files : {} } as const;
    const { feed } = (await ask(task, run.host, call, answerSchemas.openFeed)) ?? {};
    // A disk that is full already has no feed, while its guest's other disks are being filled.
    restMs = feed ? LOOK_MS : Math.min(2 * restMs, RETRY_MS / 4);
    if (!feed) continue;
    const moved = new AbortController();
    const watching = setInterval(() => runOf()?.id !== run.id && moved.abort(), RETRY_MS / 4);
    await feedDisk(feed, disk, AbortSignal.any([signal, moved.signal])).finally(() => clearInterval(watching));
  }
}

async function serveAll(task: Task, session: Session): Promise<void> {
  const files = await readState(session, task.storedBackup.stored.snapshot);
  const failed = new AbortController();
  const signal = AbortSignal.any([task.signal, failed.signal]);
  const volumes = volumesOfJob(task.cluster, task.job).filter(({ behind }) => behind);
  task.step('serving its disks');
  await Promise.all(volumes.map((volume) => serve(task, session, volume, files, signal))).finally(() => failed.abort());
}

export async function restoreInstantly(task: Task): Promise<void> {
  for (;;) {
    task.signal.throwIfAborted();
    await readNotingDamage(task, (session) => serveAll(task, session)).catch((error: unknown) => {
      task.signal.throwIfAborted();
      task.logger.warn({ cause: messageOf(error) }, 'cannot serve a backup to its guest, and tries again');
      task.step('waiting for its store');
    });
    await pause(RETRY_MS, task.signal);
  }
}
