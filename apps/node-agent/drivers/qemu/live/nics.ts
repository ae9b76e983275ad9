// Plugs a NIC into a guest that runs, or takes one out. The host's side is made before the device, with its filters in
// force, and goes only after the device. Each step is safe to repeat.
import { setTimeout as sleep } from 'node:timers/promises';
import type { RunSpec } from '#libs/control';
import { nicDevice } from '#libs/domain';
import { Failure, lastWords } from '#libs/runtime';
import { deviceIdOf, netdevOf, type Nic, nicsOf, userBackEndOf } from '../../../network';
import { CommandRefused } from '../../../system/json-socket';
import type { GuestDisks } from '../disks/guest-disks';
import type { QemuProcess } from '../guest/qemu-process';
import { placeOptions } from '../hardware/pci';
import type { Monitor } from '../monitor';
import { hasChild } from './devices';
import { replaceSeed } from './seed';

const LET_GO_LIMIT_MS = 30_000;
const ASK_AGAIN_MS = 1000;
const LOOK_MS = 50;

/** The human monitor takes the very words of the command line, so that a migration's target gets the same device. */
async function order(monitor: Monitor, commandLine: string): Promise<void> {
  const complaint = (await monitor.human(commandLine)).trim();
  if (complaint.includes('Error')) throw new Failure(`QEMU: ${lastWords(complaint.replace(/^Error: /, ''))}`);
}

async function plug({ monitor, network }: QemuProcess, spec: RunSpec, nic: Nic): Promise<void> {
  if (!spec.hardware || (await hasChild(monitor, 'device', deviceIdOf(nic)))) return;
  const place = placeOptions(spec.hardware, nicDevice(nic.number));
  await order(monitor, `device_add ${await network.deviceOf(spec, nic)},${place}`);
}

async function disconnect({ monitor, network }: QemuProcess, nic: Nic): Promise<void> {
  await monitor.callIfNeeded('netdev_del', { id: netdevOf(nic) });
  await monitor.callIfNeeded('closefd', { fdname: netdevOf(nic) });
  await network.disconnect(nic);
}

/** The human monitor does not know the descriptors that QEMU was sent. */
async function addBackEnd({ qemu: { monitor }, files }: GuestDisks, nic: Nic): Promise<void> {
  if (nic.kind === 'user') return order(monitor, `netdev_add ${userBackEndOf(nic)}`);
  const id = netdevOf(nic);
  await files.passTap(nic.tap, id);
  await monitor.call('netdev_add', { type: 'tap', id, fd: id });
}

async function add(guest: GuestDisks, after: RunSpec, nic: Nic): Promise<void> {
  const { qemu } = guest;
  const { monitor, network } = qemu;
  if (await hasChild(monitor, 'device', deviceIdOf(nic))) return;
  try {
    await guest.inTurn(() => disconnect(qemu, nic).then(() => network.connect(after, nic)));
    await addBackEnd(guest, nic);
    await replaceSeed(qemu, after);
    await plug(qemu, after, nic);
  } catch (error) {
    if (!(error instanceof Failure || error instanceof CommandRefused)) throw error;
    await guest.inTurn(() => disconnect(qemu, nic));
    await replaceSeed(qemu, qemu.folder.record.spec);
    throw error;
  }
}

/** The request is repeated, as a guest that is still booting misses it. */
async function askToLetGo({ monitor }: QemuProcess, nic: Nic): Promise<void> {
  const [id, beganMs] = [deviceIdOf(nic), performance.now()];
  for (let askedMs = -Infinity; await hasChild(monitor, 'device', id);) {
    if (performance.now() - beganMs > LET_GO_LIMIT_MS)
      throw new Failure(`the guest did not let go of the NIC ${nic.spec.mac} within ${LET_GO_LIMIT_MS / 1000} s`);
    if (performance.now() - askedMs >= ASK_AGAIN_MS) {
      askedMs = performance.now();
      await monitor.callIfNeeded('device_del', { id });
    }
    await sleep(LOOK_MS);
  }
}

export async function changeNics(guest: GuestDisks, after: RunSpec): Promise<void> {
  const { qemu } = guest;
  const { record } = qemu.folder;
  const [had, wanted] = [nicsOf(record), nicsOf({ ...record, spec: after })];
  const missingFrom = (nics: readonly Nic[]) => (nic: Nic) => !nics.some(({ number }) => number === nic.number);
  const added = wanted.find(missingFrom(had));
  if (added) return add(guest, after, added);
  const removed = had.find(missingFrom(wanted));
  if (removed) await askToLetGo(qemu, removed);
  if (removed) await guest.inTurn(() => disconnect(qemu, removed));
  await replaceSeed(qemu, after);
}

/** Plugs in again a NIC that the guest has let go of, long after its removal failed or unasked. */
export async function plugMissingNics(qemu: QemuProcess): Promise<void> {
  const { record } = qemu.folder;
  for (const nic of nicsOf(record)) await plug(qemu, record.spec, nic);
}
