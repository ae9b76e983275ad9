// Moves one disk of a guest that runs to another pool of this host. A move that an earlier agent had not published is
// begun anew.
import { setTimeout as sleep } from 'node:timers/promises';
import type { DiskSpec, JobOrder, Progress } from '#libs/control';
import { Failure } from '#libs/runtime';
import { copyBelongings, prepareToCopy, requireNode, VARIABLES_NODE, withProgress } from '../../../storage';
import { newNodeName, nodesFrom, openNode } from './block-graph';
import { openAndLog } from './clients';
import type { GuestDisks } from './guest-disks';
import { areInStep, checkMirrors, type Mirror, startMirror } from './move-mirrors';
import { hasDisk } from './plug';
import { switchOver } from './switch';

const LOOK_MS = 50;

type Ends = Readonly<{ from: DiskSpec; to: DiskSpec }>;

async function copyUntilInStep(
  { live, disks }: GuestDisks,
  { from, to }: Ends,
  mirrors: readonly Mirror[],
  signal: AbortSignal,
): Promise<void> {
  let progress: Progress = { doing: 'copying a disk', doneBytes: 0, totalBytes: null };
  const copy = async (): Promise<void> => {
    for (const mirror of mirrors) await startMirror(live, mirror);
    for (;;) {
      signal.throwIfAborted();
      const jobs = await checkMirrors(live, mirrors.length);
      if (areInStep(jobs)) return;
      const sum = (key: 'current-progress' | 'total-progress'): number => jobs.reduce((all, job) => all + job[key], 0);
      progress = { ...progress, doneBytes: sum('current-progress'), totalBytes: sum('total-progress') };
      await sleep(LOOK_MS);
    }
  };
  await withProgress([disks.diskOf(from).location, disks.diskOf(to).location], () => progress, copy());
}

async function openVariables({ live, disks }: GuestDisks, root: DiskSpec, node: string): Promise<void> {
  const { path, writing } = disks.stateFilesOf(root).variables;
  const filename = await live.pass(path, 'write');
  const access = { 'read-only': false, 'auto-read-only': false };
  await live.qmp('blockdev-add', { driver: 'file', 'node-name': node, filename, ...access, ...writing });
}

async function copyAndSwitch(guest: GuestDisks, job: JobOrder, ends: Ends, signal: AbortSignal): Promise<void> {
  const { qemu, disks, live } = guest;
  const { from, to } = ends;
  const { spec, variablesNode = VARIABLES_NODE } = qemu.folder.record;
  const [source, { draft }] = [disks.diskOf(from), disks.diskOf(to)];
  signal.throwIfAborted();
  await disks.reach([from, to]);
  await prepareToCopy(source, job, live, signal);
  const image = await disks.images.fetch(to, signal);
  const sync = await draft.create(source, signal);
  await copyBelongings(disks, job, signal);

  const node = newNodeName();
  const variables = spec.firmware === 'uefi' && spec.disks[0]?.id === from.id ? newNodeName() : undefined;
  await qemu.folder.update({ spare: { disk: to.id, nodes: variables ? [node, variables] : [node] } });
  await openAndLog(guest, to, () => openNode(live, (pass) => draft.open(node, image, pass)), signal);
  const top = await requireNode(source, live);
  const [mirrors, oldNodes]: [Mirror[], string[]] = [[{ from: top, to: node, sync }], await nodesFrom(live, top)];
  if (variables) {
    await openVariables(guest, to, variables);
    mirrors.push({ from: variablesNode, to: variables, sync: 'full' });
    oldNodes.push(variablesNode);
  }
  await copyUntilInStep(guest, ends, mirrors, signal);
  await guest.inTurn(() => qemu.unlessEnding(switchOver(guest, { ...ends, node, variables, oldNodes }, signal)));
}

export async function move(guest: GuestDisks, job: JobOrder, signal: AbortSignal): Promise<void> {
  const [[disk, ...more], [to] = []] = [job.disks, job.targets];
  if (!disk || !to || more.length > 0) throw new Failure('A guest that runs has its disks moved one at a time.');
  const { folder } = guest.qemu;
  if (hasDisk(folder.record.spec, to)) return;
  const attached = folder.record.spec.disks.find(({ id }) => id === disk.id);
  if (!attached) throw new Failure(`The guest does not have the disk ${disk.name}.`);
  try {
    await copyAndSwitch(guest, job, { from: { ...disk, name: attached.name }, to }, signal);
  } catch (error) {
    await guest.settle();
    if (hasDisk(folder.record.spec, to)) return;
    // The purge of the target takes what this leaves.
    const discarding = async (): Promise<void> => guest.disks.diskOf(to).draft.discard();
    await discarding().catch(() => undefined);
    throw error;
  }
}
