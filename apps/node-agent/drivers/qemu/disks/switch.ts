// The end of a live move: stop the guest, finish the copy, publish it, give it to the guest's device, and go on.
//
// Publishing decides. Until then the source has every write, and from then on the guest must not execute with the source
// again. So whoever finds a switch on record asks the storage which of the two it is.
import type { DiskSpec } from '#libs/control';
import { RUN_FILES } from '../../../runs/run-folder';
import type { Switch } from '../../../runs/run-record';
import { carryingBitmaps } from '../../../storage/backups';
import { files } from '../../../system/files';
import { type DiskDevice, nodesFrom, requireDevice, unlessRefused } from './block-graph';
import type { DiskParts } from './parts';
import { finishMirrors, removeMoveJobs } from './move-mirrors';

const FLASH = '/machine/system.flash1';

const isRoot = ({ qemu }: DiskParts, { id }: DiskSpec): boolean => qemu.folder.record.spec.disks[0]?.id === id;

const consoleOf = ({ disks }: DiskParts, disk: DiskSpec): string => disks.poolOf(disk).fileOf(disk.id, 'console');

/** Gives the name by which QEMU can open the target's console log, if the disk has one. */
const passConsole = async (guest: DiskParts, { from, to }: Pick<Switch, 'from' | 'to'>): Promise<string | undefined> =>
  isRoot(guest, from) ? guest.files.pass(consoleOf(guest, to), 'append') : undefined;

/** What the guest printed since its log was copied comes along. A guest is not held up for the sake of its log. */
async function moveConsole(guest: DiskParts, { from, to }: Switch, logfile: string): Promise<void> {
  await files.copyFrom(consoleOf(guest, to), consoleOf(guest, from)).catch(() => undefined);
  const backend = { type: 'pipe', data: { device: RUN_FILES.console, logfile, logappend: true } };
  await guest.live.qmp('chardev-change', { id: 'console', backend });
}

/** Says whether the guest has a TPM whose state lies beside the disk `from`. That is then stored beside `to`. */
function pointTpmAt(guest: DiskParts, from: DiskSpec, to = from): boolean {
  const hasTpm = guest.qemu.folder.record.spec.tpm && isRoot(guest, from);
  if (hasTpm) guest.qemu.tpm.pointAt(guest.disks.stateFilesOf(to).tpm.path);
  return hasTpm;
}

/** The disk goes last, so a device that has the new node says that all is done. */
async function giveTarget(guest: DiskParts, step: Switch, device: DiskDevice, logfile?: string): Promise<void> {
  const { live } = guest;
  while (!(await removeMoveJobs(live)));
  if (logfile !== undefined) await moveConsole(guest, step, logfile).catch(() => undefined);
  if (step.variables) await live.qmp('qom-set', { path: FLASH, property: 'drive', value: step.variables });
  await live.qmp('qom-set', { path: device.path, property: 'drive', value: step.node });
}

async function goOn({ qemu, live }: DiskParts, { wasRunning }: Switch): Promise<void> {
  if (wasRunning && (await qemu.monitor.state()) === 'paused') await live.qmp('cont', {});
}

async function recordTarget({ qemu }: DiskParts, { from, to, variables, oldNodes }: Switch): Promise<void> {
  const { spec, variablesNode } = qemu.folder.record;
  const disks = spec.disks.map((disk) => (disk.id === from.id ? { ...to, name: disk.name, exists: true } : disk));
  const spare = { disk: from.id, nodes: oldNodes };
  qemu.note({ spec: { ...spec, disks }, variablesNode: variables ?? variablesNode, spare, interlude: undefined });
  await qemu.folder.flushed();
}

/** Settles a switch that failed, or that an earlier agent began. */
export async function endSwitch(guest: DiskParts, step: Switch): Promise<void> {
  const { qemu, disks, live } = guest;
  const device = await requireDevice(live, step.from.name);
  if (!(await nodesFrom(live, device.node)).includes(step.node)) {
    const target = disks.diskOf(step.to);
    await disks.refresh([step.to]);
    // A publishing that is still on its way must not land after the guest has gone on.
    await target.draft.discard();
    if (!(await target.exists())) {
      pointTpmAt(guest, step.from);
      await goOn(guest, step);
      qemu.note({ interlude: undefined });
      return;
    }
    await giveTarget(guest, step, device, await passConsole(guest, step).catch(() => undefined));
  }
  await goOn(guest, step);
  await recordTarget(guest, step);
}

/** The mirrors are in step. If this rejects, `endSwitch` has to find out how far it got. */
export async function switchOver(
  guest: DiskParts,
  plan: Omit<Switch, 'wasRunning'>,
  signal: AbortSignal,
): Promise<void> {
  const { qemu, disks, live } = guest;
  const [device, logfile] = [await requireDevice(live, plan.from.name), await passConsole(guest, plan)];
  const step = { ...plan, wasRunning: (await qemu.monitor.state()) === 'running' };
  await qemu.folder.update({ interlude: step });
  const actions = await carryingBitmaps(live, device.node, step.node);
  await live.qmp('stop', {});
  await finishMirrors(live, step.variables ? 2 : 1, signal);
  // A target in Ceph refuses them, and is read whole by the next backup.
  if (actions.length > 0) await live.qmp('transaction', { actions }).catch(unlessRefused);
  if (pointTpmAt(guest, step.from, step.to)) await qemu.tpm.store();
  await disks.diskOf(step.to).draft.publish();
  await giveTarget(guest, step, device, logfile);
  await goOn(guest, step);
  await recordTarget(guest, step);
}
