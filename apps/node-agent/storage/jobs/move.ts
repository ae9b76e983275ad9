// Moves disks that no guest has open. Every draft is whole before the first is published, and that one decides the job:
// once it is in place the others are published too, by whichever host has the job, and even if it was cancelled.
import { setTimeout as sleep } from 'node:timers/promises';
import type { DiskSpec, JobOrder } from '#libs/control';
import { Failure } from '#libs/runtime';
import { type Disks, rootOf } from '../disks';
import { fetchDisk, fetchMemory } from '../offers/fetch';
import { imgArgumentsOf } from '../opening';
import type { Disk } from '../pools';
import { DirDisk } from '../pools/dir/dir-disk';
import { sourceOf } from '../pools/dir/dir-draft';
import { qemuImg } from '../qemu-img';
import { orUndo } from '../snapshots/snapshots';
import { prepareToCopy } from './clone';
import { copyBelongings, meterOf, type Pair, pairsOf, removeTargets } from './pairs';

const RETRY_MS = 1000;
const MAX_TRIES = 600;

/** A disk from another host comes as layers. On its way to a pool of another kind, it lies in this host's own folder. */
const stopoverOf = (target: DiskSpec): DiskSpec => ({ ...target, storage: 'local' });

/** Fills the draft of `to` with what a guest would read from `from`, or as much of that as the draft lacks. */
async function flatten(disks: Disks, { from, to }: Pair, signal: AbortSignal): Promise<void> {
  const [source, target] = [disks.diskOf(from), disks.diskOf(to)];
  if (disks.poolOf(from).kind !== disks.poolOf(to).kind && (await source.snapshots()).length > 0)
    throw new Failure('A disk that has snapshots cannot move to another kind of pool. Delete them first.');
  const image = source instanceof DirDisk ? await disks.images.fetch(from, signal) : null;
  const isBlank = (await target.draft.create(source, signal)) === 'full';
  await qemuImg(
    disks.jail,
    async (pass) => {
      const [input, output] = [await source.open('source', image, pass), await target.draft.open('target', null, pass)];
      // Without a cache mode, qemu-img would never flush the target.
      const options = [
        '-q',
        '-n',
        '-t',
        'writeback',
        '-O',
        output.blockdev.driver,
        ...(isBlank ? ['--target-is-zero'] : []),
      ];
      return ['convert', ...options, ...imgArgumentsOf(input), ...imgArgumentsOf(output)];
    },
    signal,
    target.location,
  );
}

async function draftFromHere(disks: Disks, job: JobOrder, signal: AbortSignal): Promise<void> {
  const meter = meterOf(disks, job, signal);
  await disks.reach(job.disks);
  for (const spec of job.disks) await disks.ensure(spec, signal);
  await disks.outwaitOtherHosts(job, signal);
  for (const pair of pairsOf(job)) {
    const [source, target] = [disks.diskOf(pair.from), disks.diskOf(pair.to)];
    await prepareToCopy(source, job, undefined, signal);
    if (source instanceof DirDisk && target instanceof DirDisk) {
      await target.draft.copy(await sourceOf(await source.layers.read()), 'all', meter);
    } else await flatten(disks, pair, signal);
  }
  await copyBelongings(disks, job, signal);
}

async function draftFromOtherHost(
  disks: Disks,
  job: JobOrder,
  host: NonNullable<JobOrder['source']>,
  signal: AbortSignal,
): Promise<void> {
  const meter = meterOf(disks, job, signal);
  for (const { from, to } of pairsOf(job)) {
    const beside = disks.sideFilesOf(to);
    const fetchInto = (disk: Disk): Promise<void> => {
      if (!(disk instanceof DirDisk)) throw new Failure('Only a folder can take a disk from another host.');
      return fetchDisk(host, from.id, { spec: to, draft: disk.draft, beside }, 'all', meter);
    };
    if (disks.poolOf(to).kind === 'dir') {
      await fetchInto(disks.diskOf(to));
      continue;
    }
    const stopover = disks.diskOf(stopoverOf(to));
    await stopover.remove();
    await fetchInto(stopover);
    await stopover.draft.publish();
    await flatten(disks, { from: stopoverOf(to), to }, signal);
    await stopover.remove();
  }
  await fetchMemory(disks, host, job.files ?? [], meter);
}

/** The job must not fail while it is unknown whether a guest has gone on with its targets, which would then be purged. */
async function insist<T>(step: () => Promise<T>, stop: AbortSignal): Promise<T> {
  for (let tries = 1; ; tries++) {
    try {
      return await step();
    } catch (error) {
      if (stop.aborted || tries === MAX_TRIES) throw error;
      await sleep(RETRY_MS);
    }
  }
}

/** `abort` ends the job, and `signal` is also aborted for one that was cancelled before it began. */
export async function move(disks: Disks, job: JobOrder, signal: AbortSignal, abort: AbortSignal): Promise<void> {
  const specs = pairsOf(job).map(({ to }) => to);
  const targets = specs.map((spec) => disks.diskOf(spec));
  const first = rootOf({ disks: targets });
  const isDecided = async (): Promise<boolean> => {
    await disks.refresh(specs);
    if (signal.aborted) await first.draft.discard();
    return first.exists();
  };
  const make = async (): Promise<void> => {
    signal.throwIfAborted();
    await (job.source ? draftFromOtherHost(disks, job, job.source, signal) : draftFromHere(disks, job, signal));
    signal.throwIfAborted();
    await first.draft.publish();
  };
  if (!(await (job.cancel ? insist(isDecided, abort) : isDecided()))) {
    let isPublished = false;
    const undo = async (): Promise<void> => {
      await first.draft.discard();
      isPublished = await first.exists();
      if (isPublished) return;
      await removeTargets(disks, job);
      for (const spec of job.source ? specs : []) await disks.diskOf(stopoverOf(spec)).remove();
    };
    await orUndo(make, undo).catch((error: unknown) => {
      if (!isPublished) throw error;
    });
  }
  for (const target of targets.slice(1)) await insist(() => target.draft.publish(), abort);
}
