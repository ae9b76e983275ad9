// Keeps a disk as it was at one instant, while its guest goes on writing to it.
//
//   device -> front -> filter -> chain -> back -> the disk's top layer
//                        |   \
//             view ------'    scratch -> limit -> file
//
// Before the guest overwrites anything, `filter` copies it to `scratch`. If that fails, as at `limit`, reads of `view`
// fail from then on, and the guest's write goes ahead. Discards are ignored meanwhile, as each would cost a copy.
//
// `filter` asks only its own child which blocks are zeros, and a top layer knows nothing of those below it. `chain` is a
// quorum of one, which asks the whole chain. A quorum lets nobody else write below it, so it cannot be put on a disk that
// a device has. So `back` begins on a dummy and `front` on the disk, and one command swaps both. `back` is a throttle
// with no limits: a quorum looks through that, and QEMU can change its child.
import { z } from 'zod';
import { MIB } from '#libs/disk-image';
import { Failure } from '#libs/runtime';
import { closeNodes, type DiskDevice, diskDevices, type Qmp, unlessRefused } from '../disks/block-graph';

const NO_LIMITS = 'backup-no-limits';

/** A scratch file that hangs for this long fails the backup, and holds up the guest no more. */
const COPY_TIMEOUT_SECONDS = 20;

/** `view` names the node that shows the instant, and `top` the one that the guest's device had. */
export type Preserved = Readonly<{ view: string; top: string }>;

const statsSchema = z.array(
  z.object({ 'node-name': z.string().optional(), stats: z.object({ wr_highest_offset: z.number() }) }),
);

const frontOn = ({ view }: Preserved, file: string): Record<string, unknown> => ({
  driver: 'raw',
  'node-name': `${view}-front`,
  discard: 'unmap',
  file,
});

const backOn = ({ view }: Preserved, file: string): Record<string, unknown> => ({
  driver: 'throttle',
  'node-name': `${view}-back`,
  'throttle-group': NO_LIMITS,
  file,
});

/** `filename` is that of an empty qcow2 file, of which QEMU will use no more than `limit` bytes. */
export async function openScratch({ qmp }: Qmp, view: string, filename: string, limit: number): Promise<void> {
  const file = `${view}-file`;
  const cache = { 'no-flush': true };
  await qmp('blockdev-add', { driver: 'file', 'node-name': file, filename, cache, 'auto-read-only': false });
  await qmp('blockdev-add', {
    driver: 'qcow2',
    'node-name': `${view}-scratch`,
    file: { driver: 'raw', 'node-name': `${view}-limit`, size: limit, file },
    backing: null,
  });
}

/** Does all that can come before the instant. The disk has its scratch file. */
export async function prepareToPreserve({ qmp }: Qmp, disk: Preserved, device: DiskDevice): Promise<void> {
  const { view, top } = disk;
  await qmp('object-add', { 'qom-type': 'throttle-group', id: NO_LIMITS }).catch(unlessRefused);
  await qmp('blockdev-add', { driver: 'null-co', 'node-name': `${view}-dummy`, size: device.bytes });
  await qmp('blockdev-add', backOn(disk, `${view}-dummy`));
  await qmp('blockdev-add', {
    driver: 'copy-before-write',
    'node-name': `${view}-filter`,
    file: { driver: 'quorum', children: [`${view}-back`], 'vote-threshold': 1, 'read-pattern': 'fifo' },
    target: `${view}-scratch`,
    'on-cbw-error': 'break-snapshot',
    'cbw-timeout': COPY_TIMEOUT_SECONDS,
  });
  await qmp('blockdev-add', frontOn(disk, top));
  await qmp('qom-set', { path: device.path, property: 'drive', value: `${view}-front` });
}

/** This is the instant, and it is the same for all of them. */
export async function preserve({ qmp }: Qmp, disks: readonly Preserved[]): Promise<void> {
  const options = disks.flatMap((disk) => [frontOn(disk, `${disk.view}-filter`), backOn(disk, disk.top)]);
  if (options.length > 0) await qmp('blockdev-reopen', { options });
}

export async function openView({ qmp }: Qmp, { view }: Preserved): Promise<void> {
  await qmp('blockdev-add', {
    driver: 'snapshot-access',
    'node-name': view,
    file: `${view}-filter`,
    'read-only': true,
  });
}

/** QEMU does not say that a view has broken, but it counts a write that it refused. */
export async function requireBelowLimit({ qmp }: Qmp, { view }: Preserved, limit: number): Promise<void> {
  const nodes = statsSchema.parse(await qmp('query-blockstats', { 'query-nodes': true }));
  if (!nodes.some((node) => node['node-name'] === `${view}-limit` && node.stats.wr_highest_offset > limit)) return;
  throw new Failure(
    `The guest overwrote more of a disk than fits in the ${limit / MIB} MiB of scratch space that its host could spare.`,
  );
}

/** Undoes however much was done. Says whether all is gone. Nothing may be exporting the view. */
export async function stopPreserving(guest: Qmp, disk: Preserved): Promise<boolean> {
  const { qmp } = guest;
  const { view, top } = disk;
  if (!(await closeNodes(guest, [view]))) return false;
  // Unless it is in use, this deletes it.
  if (!(await closeNodes(guest, [`${view}-front`]))) {
    await qmp('blockdev-reopen', { options: [frontOn(disk, top), backOn(disk, `${view}-dummy`)] });
    for (const { path, node } of (await diskDevices(guest)).values()) {
      if (node === `${view}-front`) await qmp('qom-set', { path, property: 'drive', value: top });
    }
  }
  const others = ['front', 'filter', 'back', 'dummy', 'scratch'].map((part) => `${view}-${part}`);
  if (!(await closeNodes(guest, others))) return false;
  // QEMU 7.2 holds on to the file for as long as its guest is paused, perhaps for want of this very space.
  await qmp('block_resize', { 'node-name': `${view}-file`, size: 0 }).catch(unlessRefused);
  await qmp('object-del', { id: NO_LIMITS }).catch(unlessRefused);
  return closeNodes(guest, [`${view}-file`]);
}
