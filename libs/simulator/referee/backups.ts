// A backup that the log calls done is in its store, and equals its disks at its instant. So does what is restored from it.
import assert from 'node:assert';
import { type Backup, diskNameOf, idOf, isEventOf, isSame, type Job, type Volume, volumesOfJob } from '#libs/domain';
import type { Blocks, DiskData } from '../host/disk-data';
import type { Guest } from '../host/guest';
import { blocksOf, type Snapshot } from '../world/store';
import type { World } from '../world/world';
import type { Check } from './check';

type Disks = Readonly<Record<string, Blocks | undefined>>;

/** The file that the log takes for the volume's, whichever a host may have read or written. */
const dataOf = (world: World, { disk, pool, host }: Volume): DiskData | undefined =>
  (host === null ? world.storage.files : world.machineOf(host).disks.filesIn(pool)).get(disk);

const snapshotOf = (world: World, backup: Backup | undefined): Snapshot | undefined =>
  backup && world.storeOf(backup.store).snapshots.get(backup.stored?.snapshot ?? '');

export function backupsAreTrue(world: World): Check {
  /** What the volumes really held, by checkpoint. */
  const instants = new Map<string, Disks>();
  const checkBackup = (backup: Backup | undefined): void => {
    if (backup?.state !== 'done') return;
    const [store, snapshot] = [world.storeOf(backup.store), snapshotOf(world, backup)];
    const name = `a backup of ${backup.subject.name}`;
    assert(snapshot, `backups: ${name} is done, and not in its store`);
    const isHeld = (block: number): boolean => store.packs.has(block) || store.harmed.has(block);
    assert(blocksOf(snapshot).every(isHeld), `backups: ${name} is done, and its store lacks its data`);
    const truth = snapshot.instant === null ? {} : instants.get(snapshot.instant);
    assert(isSame(snapshot.disks, truth), `backups: ${name} differs from its disks at its instant`);
  };
  return {
    see(observation) {
      const { truth } = world.log;
      if (observation.kind === 'pruned') for (const backup of truth.backups.values()) checkBackup(backup);
      if (observation.kind === 'logged' && isEventOf('backup', observation.event))
        checkBackup(truth.backups.get(idOf(observation.event.stream)));
      const job = observation.kind === 'exported' && truth.jobs.get(observation.job);
      if (!job) return;
      const disks = volumesOfJob(truth, job).map(
        (each) => [diskNameOf(each), dataOf(world, each)?.blocks.slice()] as const,
      );
      instants.set(observation.checkpoint, Object.fromEntries(disks));
    },
  };
}

export function restoresAreTrue(world: World): Check {
  /** What each restore is from, by its job. */
  const sources = new Map<string, Snapshot | undefined>();
  const done: Job[] = [];
  const checkDone = ({ id, work, subject }: Job): void => {
    for (const volume of volumesOfJob(world.log.truth, { work })) {
      const blocks = sources.get(id)?.disks[work.filling?.[work.volumes.indexOf(volume.id)]?.name ?? ''];
      const isRight = blocks && isSame(dataOf(world, volume)?.blocks, blocks);
      assert(isRight, `backups: ${subject.name} is restored, and differs from its backup`);
    }
  };
  return {
    see(observation) {
      if (observation.kind !== 'logged') return;
      const { event } = observation;
      const { jobs, backups } = world.log.truth;
      const job = isEventOf('job', event) && event.data.kind === 'restore' && jobs.get(idOf(event.stream));
      if (job && event.type === 'job.created')
        sources.set(job.id, snapshotOf(world, backups.get(job.work.backups?.[0] ?? '')));
      if (job && event.type === 'job.done') done.push(job);
      // Only then do its volumes name their new disks.
      if (event.command.last) done.splice(0).forEach(checkDone);
    },
  };
}

export function disksAreFilled(world: World): Check {
  /** What each volume that is behind is to be filled with, by its id. */
  const wanted = new Map<string, Blocks | undefined>();
  const follow = (volume: Volume): void => {
    const { id, name, behind } = volume;
    if (behind)
      return void wanted.set(id, snapshotOf(world, world.log.truth.backups.get(behind.backup))?.disks[behind.disk]);
    const [data, blocks] = [dataOf(world, volume), wanted.get(id)];
    const isRight = (block: number, at: number): boolean => !!data?.overwritten.has(at) || data?.blocks[at] === block;
    if (wanted.delete(id)) assert(blocks?.every(isRight), `backups: ${name} is filled, and differs from its backup`);
  };
  const checkPinned = ({ name, behind }: Volume): void => {
    const state = world.log.truth.backups.get(behind?.backup ?? '')?.state;
    assert(state === 'done' || state === 'damaged', `backups: a backup is deleted while ${name} is behind it`);
  };
  return {
    see(observation) {
      if (observation.kind === 'executes') checkOpened(observation.guest);
      if (observation.kind !== 'logged') return;
      const { event } = observation;
      const { volumes } = world.log.truth;
      const volume = isEventOf('volume', event) && volumes.get(idOf(event.stream));
      if (volume) follow(volume);
      if (event.command.last) [...wanted.keys()].flatMap((id) => volumes.get(id) ?? []).forEach(checkPinned);
    },
  };
}

function checkOpened({ run, machine }: Guest): void {
  const partial = run.spec.disks.find((disk) => !disk.behind && machine.disks.dataOf(disk)?.isPartial);
  assert(!partial, `backups: ${run.spec.name} runs on a disk that was never filled`);
}
