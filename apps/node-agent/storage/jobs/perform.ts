// The jobs that are the same for every kind of pool.
import type { DiskSpec, JobOrder } from '#libs/control';
import { MIB } from '#libs/disk-image';
import type { SnapshotSize } from '#libs/domain';
import { Failure } from '#libs/runtime';
import { bytesOf, type Disks, rootOf } from '../disks';
import { capture, type UploadBlob } from '../images/capture';
import type { LiveGuest } from '../live-guest';
import { imgArgumentsOf } from '../opening';
import type { Snapshot } from '../pools/pool';
import { snapshotStoreOf } from '../snapshots/snapshot-store';
import { deleteSnapshot, type Keeping, revert, takeSnapshot } from '../snapshots/snapshots';
import { clone, cloneAll } from './clone';
import { move } from './move';
import { allExist, copyMemory, meterOf, removeTargets } from './pairs';

export type JobParts = Readonly<{ disks: Disks; uploadBlob: UploadBlob }>;

/** `digests` are those that a capture uploaded. */
export type JobOutcome = Readonly<{ digests: string[]; snapshots?: SnapshotSize[] }>;

/** Sums them by tag. Those that a job keeps for itself have a dot, and are left out. */
export function sizesOf(snapshots: readonly Snapshot[]): SnapshotSize[] {
  const sums = new Map<string, number>();
  for (const { tag, bytes } of snapshots) if (!tag.includes('.')) sums.set(tag, (sums.get(tag) ?? 0) + bytes);
  return [...sums].map(([tag, bytes]) => ({ tag, sizeMiB: Math.ceil(bytes / MIB) }));
}

/** Gives nothing if they cannot be read, which is no reason to fail a job that is done. */
export const snapshotSizes = (disks: Disks, specs: readonly DiskSpec[]): Promise<SnapshotSize[] | undefined> =>
  Promise.all(specs.map(async (spec) => disks.diskOf(spec).snapshots())).then(
    (all) => sizesOf(all.flat()),
    () => undefined,
  );

async function captureAll({ disks, uploadBlob }: JobParts, job: JobOrder, signal: AbortSignal): Promise<string[]> {
  // Beside the images, so that a large copy does not take the space of guests whose disks have a volume of their own.
  const via = { jail: disks.jail, uploadBlob, folder: disks.images.folder, signal };
  const digests: string[] = [];
  for (const spec of job.disks) {
    const disk = disks.diskOf(spec);
    // A disk catches up with a larger size, or with a revert to a smaller one, only when it is next used.
    await disk.grow(bytesOf(spec));
    const image = await disks.images.fetch(spec, signal);
    digests.push(
      await capture(disk.location, async (pass) => imgArgumentsOf(await disk.open('source', image, pass)), via),
    );
  }
  if (!job.variables) return digests;
  const { variables, tpm } = disks.stateFilesOf(rootOf(job));
  const hasTpm = job.tpmState && (await tpm.verify(job.tpmState.exists));
  for (const { path } of hasTpm ? [variables, tpm] : [variables])
    digests.push(await capture(path, (pass) => ['-f', 'raw', pass(path, 'write')], via));
  return digests;
}

function keepingOf(disks: Disks, job: JobOrder, signal: AbortSignal): Keeping {
  return {
    isMade: async () => job.targets !== undefined && (await allExist(disks, job.targets)),
    make: async (wayBack) => {
      await copyMemory(disks, job, meterOf(disks, job, signal));
      if (job.targets) await cloneAll(disks, job, wayBack);
    },
    remove: () => removeTargets(disks, job),
  };
}

async function changeSnapshots(
  disks: Disks,
  job: JobOrder,
  live: LiveGuest | undefined,
  signal: AbortSignal,
): Promise<void> {
  const { kind, tag } = job;
  if (tag === null) throw new Failure('The job does not say which snapshot it is for.');
  const state = disks.stateFilesOf(rootOf(job));
  // What a frozen guest has on its disks is in step with what it has in its TPM.
  const guest: LiveGuest | undefined = live && {
    ...live,
    frozen: (work) => live.frozen(() => state.keepAgainAs(tag).then(work)),
  };
  const store = snapshotStoreOf(
    job.disks.map((disk) => disks.diskOf(disk)),
    kind === 'snapshot' ? guest : live,
    signal,
  );
  if (kind === 'snapshot') await state.snapshot(tag, () => takeSnapshot(store, tag, signal));
  else if (kind === 'revert')
    await state.revert(tag, () => revert(store, tag, job.job, signal, keepingOf(disks, job, signal)));
  else if (kind === 'delete-snapshot') await deleteSnapshot(store, tag).then(() => state.forget(tag));
  else throw new Failure(`A job of the kind ${kind} is not one for storage alone.`);
}

/** A job that was cancelled before it began gets a `signal` that is aborted already, and an `abort` that is not. */
export async function perform(
  parts: JobParts,
  job: JobOrder,
  live: LiveGuest | undefined,
  { signal, abort }: Readonly<Record<'signal' | 'abort', AbortSignal>>,
): Promise<JobOutcome> {
  const { disks } = parts;
  const { kind } = job;
  if (live && (kind === 'capture' || kind === 'revert' || kind === 'move'))
    throw new Failure(`A ${kind} needs the guest to be stopped.`);
  if (kind === 'move') {
    await move(disks, job, signal, abort);
    return { digests: [], snapshots: await snapshotSizes(disks, job.targets ?? []) };
  }
  await disks.reach(job.disks);
  for (const disk of job.disks) await disks.ensure(disk, signal);
  if (!live && !signal.aborted) await disks.outwaitOtherHosts(job, signal);
  await disks.stateFilesOf(rootOf(job)).ensure(job, signal);
  if (kind === 'capture') return { digests: await captureAll(parts, job, signal) };
  await (kind === 'clone' ? clone : changeSnapshots)(disks, job, live, signal);
  return { digests: [], snapshots: await snapshotSizes(disks, job.disks) };
}
