// Has a guest's own QEMU serve one instant of its disks. A disk in Ceph is read from its checkpoint, and one in a folder
// is preserved by QEMU. All of it is on record first, so that whoever comes next can take it down.
import { z } from 'zod';
import type { DiskExport, DiskSpec, JobOrder, StateFiles } from '#libs/control';
import { Failure, messageOf } from '#libs/runtime';
import { RECORD_DAMAGED } from '../../../runs/recover-record';
import { type Changes, type Checkpoints, rootOf } from '../../../storage';
import { type Allowance, copyingBitmap, newCheckpoint, tagOf } from '../../../storage/backups';
import { CommandRefused } from '../../../system/json-socket';
import type { ExportRequest } from '../../driver';
import { type DiskDevice, openNode, requireDevice } from '../disks/block-graph';
import type { Guest } from '../guest/guest';
import { changesOf, type Exporter, type ExportHost, listen, nodeOfExport } from './exporter';
import { openScratch, openView, prepareToPreserve, preserve, type Preserved, requireBelowLimit } from './preserve';

type LiveDisk = Preserved & Readonly<{ spec: DiskSpec; device: DiskDevice; checkpoints: Checkpoints }>;

type Instant = NonNullable<DiskExport['instant']>;

const chardevsSchema = z.array(z.object({ label: z.string(), 'frontend-open': z.boolean() }));

const toPreserve = (disks: readonly LiveDisk[]): LiveDisk[] => disks.filter(({ checkpoints }) => !checkpoints.holdData);

export class LiveExporter implements Exporter {
  private readonly live = this.guest.disks.live;
  private scratch: Readonly<{ allowance: Allowance; disks: readonly Preserved[] }> | undefined;

  constructor(
    private readonly host: ExportHost,
    private readonly order: JobOrder,
    private readonly guest: Guest,
  ) {}

  async prepare(): Promise<void> {
    const { record, isLeaving } = this.guest;
    if (record.salvaged) throw new Failure(RECORD_DAMAGED);
    if (!record.boot || isLeaving) throw new Failure('The guest is starting, or being saved or moved.');
    await this.host.disks.reach(this.order.disks);
  }

  async open(request: ExportRequest, signal: AbortSignal): Promise<DiskExport> {
    const { host, order, guest, live } = this;
    const checkpoint = newCheckpoint();
    const disks = await this.findDisks();
    const actions: object[] = [];
    for (const { spec, checkpoints } of disks)
      actions.push(await checkpoints.stage(tagOf(checkpoint, spec.name), live));
    await guest.folder.update({ exporting: disks.map(({ view, top }) => ({ view, top })) });
    await this.prepareScratch(toPreserve(disks));
    signal.throwIfAborted();

    const instant = await this.frozen((whyNotQuiesced) =>
      this.heldStill(async (): Promise<Instant> => {
        // The checkpoint comes first, so that it misses no write that the export does not show.
        const hasCheckpoint = await this.takeCheckpoint(disks, actions);
        await preserve(live, toPreserve(disks));
        return { checkpoint: hasCheckpoint ? checkpoint : null, whyNotQuiesced, files: await this.readFiles() };
      }),
    );

    const changes = await changesOf(host, order.disks, request, { checkpoint, live, signal });
    for (const [index, disk] of disks.entries()) await this.show(disk, checkpoint, changes[index] ?? null);
    const qemu = { monitor: guest.monitor, folder: guest.folder.path };
    const exported = await listen(qemu, host.address, order, changes);
    await guest.folder.update({ exportPort: exported.port });
    return { ...exported, instant };
  }

  async check(): Promise<void> {
    if (!this.scratch) return;
    const { allowance, disks } = this.scratch;
    await this.host.scratch.requireRoom(allowance);
    for (const [index, disk] of disks.entries()) await requireBelowLimit(this.live, disk, allowance.limits[index] ?? 0);
  }

  async close(): Promise<void> {
    const { scratch } = this;
    this.scratch = undefined;
    await this.guest.disks.settle().finally(() => scratch && this.host.scratch.release(scratch.allowance));
  }

  /** A job about a volume may call it by another name than the guest does. */
  private async findDisks(): Promise<LiveDisk[]> {
    const found: LiveDisk[] = [];
    for (const [index, spec] of this.order.disks.entries()) {
      const attached = this.guest.record.spec.disks.find(({ id }) => id === spec.id);
      if (!attached) throw new Failure(`The guest does not have the disk ${spec.name}.`);
      const device = await requireDevice(this.live, attached.name);
      const { checkpoints } = this.host.disks.diskOf(spec);
      found.push({ spec, device, checkpoints, view: nodeOfExport(index), top: device.node });
    }
    return found;
  }

  private async prepareScratch(disks: readonly LiveDisk[]): Promise<void> {
    if (disks.length === 0) return;
    const { live, host } = this;
    const allowance = await host.scratch.reserve(disks.map(({ device }) => device.bytes));
    this.scratch = { allowance, disks };
    for (const [index, disk] of disks.entries()) {
      const limit = allowance.limits[index] ?? 0;
      const filename = await host.scratch.lend(disk.device.bytes, limit, (path) => live.pass(path, 'write'));
      await openScratch(live, disk.view, filename, limit);
      await prepareToPreserve(live, disk, disk.device);
    }
  }

  private async frozen<T>(work: (whyUnfrozen: string | null) => Promise<T>): Promise<T> {
    const { monitor, channel } = this.guest;
    // The agent of a paused guest would hear of the freeze only later, when it is unpaused.
    if ((await monitor.state()) !== 'running') return work('it was paused');
    // A guest in which nothing has the agent's port open is not waited for.
    const ports = chardevsSchema.parse(await monitor.call('query-chardev'));
    const isDeaf = ports.some((port) => port.label === 'agent' && !port['frontend-open']);
    return isDeaf ? work('its guest agent does not answer') : channel.agent.frozen(work);
  }

  /** One command is the instant of all disks in folders, and another of all in Ceph. Anything more needs the guest stopped. */
  private heldStill<T>(work: () => Promise<T>): Promise<T> {
    const { disks, folder, monitor, record } = this.guest;
    const kinds = new Set(this.order.disks.map((spec) => this.host.disks.poolOf(spec).kind));
    if (kinds.size === 1 && !(this.hasRoot && record.spec.firmware === 'uefi')) return work();
    const stopAndWork = async (): Promise<T> => {
      if ((await monitor.state()) !== 'running') return work();
      await folder.update({ interlude: { forBackup: true } });
      await this.live.qmp('stop', {});
      return work();
    };
    return disks.inTurn(() => disks.qemu.unlessEnding(stopAndWork()).finally(() => disks.endInterlude()));
  }

  private get hasRoot(): boolean {
    return rootOf(this.order).id === rootOf(this.guest.record.spec).id;
  }

  private readFiles(): Promise<StateFiles> {
    return this.hasRoot ? this.host.disks.stateFilesOf(rootOf(this.order)).packed(this.order) : Promise.resolve({});
  }

  /** Says whether the disks have it. Those in folders can be read without one. */
  private async takeCheckpoint(disks: readonly LiveDisk[], actions: readonly object[]): Promise<boolean> {
    try {
      await this.live.qmp('transaction', { actions });
      this.guest.disks.hasCheckpoints ||= toPreserve(disks).length > 0;
      return true;
    } catch (error) {
      if (!(error instanceof CommandRefused) || toPreserve(disks).length < disks.length) throw error;
      this.host.logger.warn({ job: this.order.job, cause: messageOf(error) }, 'cannot give a disk a checkpoint');
      return false;
    }
  }

  /** The earlier bitmap goes on recording, in case this backup fails. So the view gets a copy, which goes with it. */
  private async show(disk: LiveDisk, checkpoint: string, changes: Changes): Promise<void> {
    const { live } = this;
    const { spec, checkpoints, view, top } = disk;
    if (checkpoints.holdData)
      return openNode(live, (pass) => checkpoints.open(tagOf(checkpoint, spec.name), view, null, pass));
    await openView(live, disk);
    if (!changes || !('bitmap' in changes)) return;
    const name = changes.bitmap;
    const actions = copyingBitmap({ node: top, name }, { node: view, name }, { disabled: true });
    await live.qmp('transaction', { actions });
  }
}
