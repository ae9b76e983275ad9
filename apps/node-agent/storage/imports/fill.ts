// The second step of an import: each disk that was found is converted into its volume.
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import type { DiskSpec, JobOrder } from '#libs/control';
import { type DiskSource, MIB, sourceArgument } from '#libs/disk-image';
import type { Jail } from '#libs/jail';
import { type OpenedMachine, verifyChecksums } from '#libs/machine-files';
import { Failure, messageOf } from '#libs/runtime';
import { bytesOf, type Disks } from '../disks';
import { imgArgumentsOf } from '../opening';
import { qemuImg } from '../qemu-img';

/** One conversion keeps one core busy at most. */
const DISKS_AT_ONCE = 2;

export type Filling = Readonly<{
  disks: Disks;
  jail: Jail;
  opened: OpenedMachine;
  scratch: string;
  /** The paths of the files that are not in the host's cache. */
  uncached: readonly string[];
  signal: AbortSignal;
}>;

/** A VMDK may be packed in small grains. QEMU reads those one at a time, and needs the kernel to read ahead. */
const isReadUncached = ({ format, file }: DiskSource, uncached: readonly string[]): boolean =>
  format !== 'vmdk' && uncached.includes(file.path);

/** In qemu-img's own cache mode, it would never flush the target. */
function convert(
  { disks, jail, scratch, uncached, signal }: Filling,
  source: DiskSource,
  spec: DiskSpec,
  cache: 'none' | 'writeback',
): Promise<string> {
  const disk = disks.diskOf(spec);
  return qemuImg(
    jail,
    async (pass) => {
      const target = await disk.open('target', null, pass);
      const options = ['-q', '-n', '--target-is-zero', '-W', '-t', cache, '-O', target.blockdev.driver];
      return [
        'convert',
        ...options,
        ...['-T', isReadUncached(source, uncached) ? cache : 'writeback'],
        await sourceArgument(source, pass, () => join(scratch, randomUUID())),
        ...imgArgumentsOf(target),
      ];
    },
    signal,
    disk.location,
  );
}

async function fillOne(filling: Filling, spec: DiskSpec, index: number): Promise<void> {
  const { disks, opened, signal } = filling;
  const found = opened.disks[index];
  if (!found || Math.ceil(found.sizeBytes / MIB) !== spec.sizeMiB)
    throw new Failure('The files no longer hold the disks that were found in them.');
  signal.throwIfAborted();
  // An earlier agent may have filled some of it.
  if (await disks.diskOf(spec).exists()) await disks.remove(spec);
  await disks.diskOf(spec).create(bytesOf(spec), null, signal);
  const { source } = found;
  if (!source) return;
  // Past the host's cache it is quicker, and pushes out nothing that running guests use. Some file systems refuse that.
  const converted = convert(filling, source, spec, 'none').catch((error: unknown) => {
    if (!messageOf(error).includes('O_DIRECT')) throw error;
    return convert(filling, source, spec, 'writeback');
  });
  await converted.catch((error: unknown) => {
    throw new Failure(`The disk ${found.label} could not be converted: ${messageOf(error)}`);
  });
}

/** Nothing runs on once it has settled. What a failure leaves is purged, since its volumes go with the job. */
export async function fill(given: Filling, job: JobOrder): Promise<void> {
  const failed = new AbortController();
  const filling = { ...given, signal: AbortSignal.any([given.signal, failed.signal]) };
  await filling.disks.reach(job.disks);
  await filling.disks.outwaitOtherHosts(job, filling.signal);
  const queue = job.disks.entries();
  const fillInTurn = async (): Promise<void> => {
    for (const [index, spec] of queue) await fillOne(filling, spec, index);
  };
  const work = [
    verifyChecksums(filling.opened.checksums, filling.signal),
    ...Array.from({ length: DISKS_AT_ONCE }, fillInTurn),
  ];
  await Promise.all(work.map((each) => each.catch((error: unknown) => failed.abort(error))));
  failed.signal.throwIfAborted();
}
