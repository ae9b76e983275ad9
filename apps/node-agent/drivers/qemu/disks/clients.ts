// The Ceph clients through which a run has its disks open. A fence blocklists those that the log has, so a guest must
// never write through another. Ceph says only who has a disk open: a run's own clients are those that came as it opened it.
import { setTimeout as sleep } from 'node:timers/promises';
import type { DiskSpec } from '#libs/control';
import { Failure } from '#libs/runtime';
import type { RunFolder } from '../../../runs/run-folder';
import type { RunRecord } from '../../../runs/run-record';
import type { Disks } from '../../../storage';
import type { QemuProcess } from '../guest/qemu-process';
import type { DiskParts } from './parts';

const LOOK_MS = 50;
const TRIES = 20;

export const clientsOf = ({ clients = {} }: RunRecord): string[] => [...new Set(Object.values(clients).flat())].sort();

export const areLogged = ({ folder, desired }: QemuProcess): boolean =>
  clientsOf(folder.record).every((client) => desired()?.clients?.includes(client));

export const withoutClientsOf = ({ clients }: RunRecord, id: string): RunRecord['clients'] =>
  clients && Object.fromEntries(Object.entries(clients).filter(([disk]) => disk !== id));

/** Those that have it open before QEMU does, such as a migration's source. Gives nothing if it is not in Ceph. */
const otherClientsOf = async (disks: Disks, spec: DiskSpec): Promise<string[] | undefined> =>
  disks.poolOf(spec).kind === 'rbd' ? disks.diskOf(spec).clients() : undefined;

/** QEMU has one for each disk. Any other is that of some command, and soon goes. */
async function ownClientsOf(disks: Disks, spec: DiskSpec, others: readonly string[]): Promise<string[]> {
  for (let tries = 0; tries < TRIES; tries++) {
    const own = (await disks.diskOf(spec).clients()).filter((client) => !others.includes(client));
    if (own.length === 1) return own;
    await sleep(LOOK_MS);
  }
  throw new Failure(`Cannot tell through which Ceph client the guest has the disk ${spec.name} open.`);
}

/** Call it before a run's QEMU starts. */
export async function noteOtherClients(folder: RunFolder, disks: Disks): Promise<void> {
  const found = await Promise.all(
    folder.record.spec.disks.map(async (spec) => {
      const others = await otherClientsOf(disks, spec);
      return others ? [[spec.id, others] as const] : [];
    }),
  );
  if (found.flat().length > 0) await folder.update({ otherClients: Object.fromEntries(found.flat()) });
}

/** Call it once a new QEMU answers, by when it has its disks open. */
export async function learnClients({ folder, unlessEnding }: QemuProcess, disks: Disks): Promise<void> {
  const { otherClients, spec } = folder.record;
  if (!otherClients) return;
  const finding = spec.disks.flatMap((disk) => {
    const others = otherClients[disk.id];
    return others ? ownClientsOf(disks, disk, others).then((own) => [disk.id, own] as const) : [];
  });
  const clients = Object.fromEntries(await unlessEnding(Promise.all(finding)));
  await folder.update({ clients, otherClients: undefined });
}

/** Has a QEMU that runs open one more disk, and resolves once the guest may be given it. */
export async function openAndLog(
  { qemu, disks }: DiskParts,
  spec: DiskSpec,
  open: () => Promise<void>,
  signal: AbortSignal,
): Promise<void> {
  const others = await otherClientsOf(disks, spec);
  await open();
  if (!others) return;
  const own = await ownClientsOf(disks, spec, others);
  await qemu.folder.update({ clients: { ...qemu.folder.record.clients, [spec.id]: own } });
  qemu.wake();
  while (!areLogged(qemu)) {
    signal.throwIfAborted();
    // This fails once the guest has ended.
    await qemu.monitor.state();
    await sleep(LOOK_MS);
  }
}
