// Attaches, detaches and grows the disks of a guest that runs. A change that has reached the guest is never undone, since
// that would need the guest's help: its job succeeds, even if it is cancelled.
import { setTimeout as sleep } from 'node:timers/promises';
import type { DiskSpec, JobOrder, RunSpec } from '#libs/control';
import { diskDevice } from '#libs/domain';
import { Failure } from '#libs/runtime';
import { awaitNoClients, bytesOf } from '../../../storage';
import { dropBitmaps } from '../../../storage/backups';
import { CommandRefused } from '../../../system/json-socket';
import { placeOf } from '../hardware/pci';
import { diskDevices, newNodeName, nodesFrom, openNode, requireDevice, unlessRefused } from './block-graph';
import { openAndLog } from './clients';
import type { GuestDisks } from './guest-disks';

const DETACH_LIMIT_MS = 30_000;
const ASK_AGAIN_MS = 1000;
const LOOK_MS = 50;

export const hasDisk = ({ disks }: RunSpec, { id }: DiskSpec): boolean => disks.some((disk) => disk.id === id);

function withDisks(spec: RunSpec, disks: DiskSpec[], devices: JobOrder['devices']): RunSpec {
  const { hardware } = spec;
  return { ...spec, disks, ...(hardware && devices && { hardware: { ...hardware, devices } }) };
}

function requirePluggable({ hardware, diskBus }: RunSpec, { name }: DiskSpec, verb: string): void {
  if (hardware && diskBus !== 'sata' && placeOf(hardware, diskDevice(name)).bus !== undefined) return;
  throw new Failure(`The disk ${name} cannot be ${verb} while this guest runs. Stop the guest, and try again.`);
}

export async function attach(guest: GuestDisks, spec: DiskSpec, job: JobOrder, signal: AbortSignal): Promise<void> {
  const { qemu, disks, live } = guest;
  const { folder } = qemu;
  const before = folder.record.spec;
  if (hasDisk(before, spec)) return;
  signal.throwIfAborted();
  if (before.disks.some(({ name }) => name === spec.name))
    throw new Failure(`The guest has a disk called ${spec.name} already.`);
  const after = withDisks(before, [...before.disks, { ...spec, exists: true }], job.devices);
  requirePluggable(after, spec, 'attached');

  await disks.reach([spec]);
  await disks.ensure(spec, signal);
  const [disk, image, node] = [disks.diskOf(spec), await disks.images.fetch(spec, signal), newNodeName()];
  // Ceph has no lock that would make QEMU refuse it.
  await awaitNoClients(disk, signal);
  await disk.grow(bytesOf(spec));
  const spare = { disk: spec.id, nodes: [node] };
  try {
    await folder.update({ spare });
    await openAndLog(guest, spec, () => openNode(live, (pass) => disk.open(node, image, pass)), signal);
    signal.throwIfAborted();
    await folder.update({ spec: after, spare: undefined });
  } catch (error) {
    qemu.note({ spec: before, spare });
    throw error;
  }
  await guest.plug(spec).catch((error: unknown) => {
    // After any other error the guest may have the device, and if not, it gets it as soon as QEMU answers again.
    if (!(error instanceof CommandRefused)) return;
    qemu.note({ spec: before, spare });
    throw error;
  });
}

/** The request is repeated, as a guest that is still booting misses it. */
async function askToLetGo({ qemu, live }: GuestDisks, name: string, signal: AbortSignal): Promise<void> {
  const beganMs = performance.now();
  for (let askedMs = -Infinity; ;) {
    const device = (await diskDevices(live)).get(name);
    if (!device) return;
    signal.throwIfAborted();
    if ((await qemu.monitor.state()) !== 'running')
      throw new Failure(`The guest is paused, so it cannot let go of the disk ${name}. Unpause or stop it first.`);
    if (performance.now() - beganMs > DETACH_LIMIT_MS)
      throw new Failure(
        `The guest did not let go of the disk ${name} within ${DETACH_LIMIT_MS / 1000} s. ` +
          'Unmount it there, or stop the guest, and try again.',
      );
    if (performance.now() - askedMs >= ASK_AGAIN_MS) {
      askedMs = performance.now();
      await live.qmp('device_del', { id: device.path }).catch(unlessRefused);
    }
    await sleep(LOOK_MS);
  }
}

export async function detach(guest: GuestDisks, spec: DiskSpec, job: JobOrder, signal: AbortSignal): Promise<void> {
  const { qemu, disks, live } = guest;
  const before = qemu.folder.record.spec;
  const attached = before.disks.find(({ id }) => id === spec.id);
  if (!attached) return;
  requirePluggable(before, attached, 'detached');
  await askToLetGo(guest, attached.name, signal);
  const top = await disks.diskOf(attached).nodeIn(live);
  if (top === undefined) throw new Failure(`Cannot tell where QEMU has the disk ${attached.name} open.`);
  const others = before.disks.filter((disk) => disk !== attached);
  const spare = { disk: spec.id, nodes: await nodesFrom(live, top) };
  await qemu.folder.update({ spec: withDisks(before, others, job.devices), spare }).catch((error: unknown) => {
    qemu.note({ spec: before, spare: undefined });
    throw error;
  });
}

export async function grow({ qemu, live }: GuestDisks, spec: DiskSpec, signal: AbortSignal): Promise<void> {
  const before = qemu.folder.record.spec;
  const attached = before.disks.find(({ id }) => id === spec.id);
  if (!attached) throw new Failure(`The guest does not have the disk ${spec.name}.`);
  const { node, bytes } = await requireDevice(live, attached.name);
  if (bytes < bytesOf(spec)) {
    signal.throwIfAborted();
    await dropBitmaps(live, node);
    await live.qmp('block_resize', { 'node-name': node, size: bytesOf(spec) });
  }
  if (bytesOf(attached) >= bytesOf(spec)) return;
  const disks = before.disks.map((disk) => (disk === attached ? { ...disk, sizeMiB: spec.sizeMiB } : disk));
  qemu.note({ spec: { ...before, disks } });
}
