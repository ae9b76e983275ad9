import {
  type BackupContents,
  diskNameOf,
  lastBackupOf,
  originOf,
  requestOf,
  type Stored,
  type Volume,
  volumesOfJob,
} from '#libs/domain';
import type { Blocks } from '../host/disk-data';
import type { Exported } from '../world/listener';
import type { Snapshot } from '../world/store';
import { noteMended } from './damage';
import { withExport } from './host-export';
import { type Task, type Work, WorkFailed } from './task';

type Read = Pick<Snapshot, 'disks' | 'instant'> & Readonly<{ at: number }>;

function contentsOf({ cluster, job }: Task, volumes: readonly Volume[]): BackupContents {
  const instance = job.subject.kind === 'instance' ? cluster.instances.get(job.work.instances[0] ?? '') : undefined;
  return {
    request: instance ? requestOf(instance) : null,
    origin: instance ? originOf(instance) : null,
    defaultCpu: instance?.defaultCpu ?? null,
    disks: volumes.map((each) => ({
      name: diskNameOf(each),
      sizeMiB: each.sizeMiB ?? 0,
      pool: each.pool,
      keep: each.keep,
    })),
  };
}

/** It reads what has changed, and what the store no longer has. The rest is taken from the parent, unseen. */
function storeDisk(task: Task, { blocks, changed }: Exported['disks'][string], parent: Blocks | undefined): Blocks {
  const distrusted = task.knownDamageIn();
  return blocks.map((block, index) => {
    const earlier = changed?.includes(index) === false ? parent?.[index] : undefined;
    if (earlier !== undefined && task.store.has(earlier, distrusted)) return earlier;
    if (!task.store.has(block, distrusted)) task.store.put(block);
    return block;
  });
}

function readDisks(task: Task, volumes: readonly Volume[]): Work<Read> {
  const { id, host } = task.job;
  const lasts = new Map(
    volumes.map((each) => [diskNameOf(each), lastBackupOf(task.cluster, each, task.storeName)?.stored]),
  );
  const since = Object.fromEntries(
    [...lasts].flatMap(([name, last]) => (last?.checkpoint ? [[name, last.checkpoint]] : [])),
  );
  return withExport(task, since, function* (exported, attempt) {
    const at = task.world.wallTime;
    yield* task.pause();
    if (!(yield* task.call(host ?? '', (each) => each.isOpen(id, attempt)))) return undefined;
    const disks = Object.entries(exported.disks).map(([name, disk]) => {
      const parent = task.store.snapshots.get(lasts.get(name)?.snapshot ?? '');
      return [name, storeDisk(task, disk, parent?.disks[name])] as const;
    });
    return { at, instant: exported.checkpoint, disks: Object.fromEntries(disks) };
  });
}

function* write(task: Task, id: string, volumes: readonly Volume[], read: Work<Read>): Work<Stored> {
  const backup = task.cluster.backups.get(id);
  if (!backup) throw new WorkFailed('its backup was deleted');
  const { at, instant, disks } = yield* read;
  yield* task.pause();
  const snapshot = task.world.random.id();
  const listed = volumes.map((each) => ({ name: diskNameOf(each), sizeMiB: each.sizeMiB ?? 0, volume: each.id }));
  const stored: Stored = {
    ...{ snapshot, original: snapshot, at, consistency: 'crash', whyNotQuiesced: 'it has no guest agent' },
    ...{ disks: listed, sizeBytes: 1, readBytes: 1, storedBytes: 1, checkpoint: instant },
  };
  // A snapshot names no volume and no checkpoint.
  const unlinked = { ...stored, checkpoint: null, disks: listed.map((disk) => ({ ...disk, volume: null })) };
  const { kind, project, subject, plan } = backup;
  const found = { kind, project, subject, plan, stored: unlinked };
  task.store.snapshots.set(snapshot, { backup: id, found, contents: contentsOf(task, volumes), disks, instant });
  return stored;
}

const save = (task: Task, volumes: readonly Volume[], read: Work<Read>): Work =>
  task.locking(false, function* () {
    const id = task.job.work.backups?.[0] ?? '';
    const stored = yield* write(task, id, volumes, read);
    yield* task.linger();
    yield* noteMended(task);
    yield* task.record({ type: 'RecordBackup', backup: id, stored });
  });

export function backUp(task: Task): Work {
  const volumes = volumesOfJob(task.cluster, task.job);
  return save(task, volumes, readDisks(task, volumes));
}

function* readControlPlane(task: Task): Work<Read> {
  yield* task.pause();
  return { at: task.world.wallTime, instant: null, disks: {} };
}

export const backUpControlPlane = (task: Task): Work => save(task, [], readControlPlane(task));
