// Serves disks that no guest has open: to be read for a backup, or to be filled by a restore.
import { join } from 'node:path';
import type { DiskExport, DiskSpec, JobOrder } from '#libs/control';
import type { PassFile } from '#libs/jail';
import { messageOf } from '#libs/runtime';
import { type Changes, type Opening, rootOf, tempPathOf } from '../../../storage';
import { newCheckpoint, tagOf } from '../../../storage/backups';
import type { ExportRequest } from '../../driver';
import { Daemon } from './daemon';
import { changesOf, type Exporter, type ExportHost, listen, nodeOfExport } from './exporter';

type Open = (spec: DiskSpec, node: string, pass: PassFile) => Promise<Opening>;

/** To put a whole disk through the host's cache takes longer than to write it, and drives out what guests have there. */
const uncached = ({ objects, blockdev }: Opening): Opening => ({
  objects,
  blockdev: blockdev.driver === 'qcow2' ? { ...blockdev, cache: { direct: true } } : blockdev,
});

export class ExporterAtRest implements Exporter {
  private daemon: Daemon | undefined;

  constructor(
    private readonly host: ExportHost,
    private readonly order: JobOrder,
  ) {}

  async prepare(signal: AbortSignal): Promise<void> {
    const { disks } = this.host;
    const { order } = this;
    await disks.reach(order.disks);
    for (const spec of order.disks) await disks.ensure(spec, signal);
    await disks.outwaitOtherHosts(order, signal);
    await disks.stateFilesOf(rootOf(order)).ensure(order, signal);
  }

  open(request: ExportRequest, signal: AbortSignal): Promise<DiskExport> {
    return this.order.kind === 'restore' ? this.openToWrite(request, signal) : this.openToRead(request, signal);
  }

  check(): Promise<void> {
    return Promise.resolve().then(() => this.daemon?.requireAlive());
  }

  async close(): Promise<void> {
    const { daemon } = this;
    this.daemon = undefined;
    await daemon?.stop();
  }

  private async openToWrite({ files = {} }: ExportRequest, signal: AbortSignal): Promise<DiskExport> {
    const { disks } = this.host;
    await disks.stateFilesOf(rootOf(this.order)).restore(files);
    const open: Open = (spec, node, pass) => disks.diskOf(spec).open(node, null, pass);
    // Some file systems have no direct I/O, and QEMU then refuses the disk.
    return this.serve((...disk) => open(...disk).then(uncached), [], signal).catch(async () => {
      await this.close();
      return this.serve(open, [], signal);
    });
  }

  private async openToRead(request: ExportRequest, signal: AbortSignal): Promise<DiskExport> {
    const { host, order } = this;
    const { disks } = host;
    const checkpoint = newCheckpoint();
    const hasCheckpoint = await this.takeCheckpoint(checkpoint);
    const changes = await changesOf(host, order.disks, request, { checkpoint, signal });
    const open: Open = async (spec, node, pass) => {
      const image = disks.poolOf(spec).kind === 'dir' ? await disks.images.fetch(spec, signal) : null;
      return disks.diskOf(spec).checkpoints.open(tagOf(checkpoint, spec.name), node, image, pass);
    };
    const files = await disks.stateFilesOf(rootOf(order)).packed(order);
    const instant = { checkpoint: hasCheckpoint ? checkpoint : null, whyNotQuiesced: null, files };
    return { ...(await this.serve(open, changes, signal)), instant };
  }

  /** Says whether every disk has it. A disk in a folder that is full can be read without one. */
  private async takeCheckpoint(checkpoint: string): Promise<boolean> {
    let isOnAll = true;
    for (const spec of this.order.disks) {
      const { checkpoints } = this.host.disks.diskOf(spec);
      await checkpoints.take(tagOf(checkpoint, spec.name)).catch((error: unknown) => {
        if (checkpoints.holdData) throw error;
        this.host.logger.warn({ disk: spec.id, cause: messageOf(error) }, 'cannot give a disk a checkpoint');
        isOnAll = false;
      });
    }
    return isOnAll;
  }

  private async serve(open: Open, changes: readonly Changes[], signal: AbortSignal): Promise<DiskExport> {
    const { host, order } = this;
    const daemon = (this.daemon = new Daemon(tempPathOf(join(host.folder, order.job)), host.disks.jail));
    await daemon.start(
      (pass) => Promise.all(order.disks.map((spec, index) => open(spec, nodeOfExport(index), pass))),
      signal,
    );
    return listen(daemon, host.address, order, changes);
  }
}
