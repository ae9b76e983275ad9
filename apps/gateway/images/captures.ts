// A capture has a stopped instance's host flatten its disks and upload them, perhaps to another gateway. The log names
// those blobs in no lasting way, so the gateway that takes them in pins them for the lease of whoever is waiting.
import type { FileHandle } from 'node:fs/promises';
import { Injectable } from '@nestjs/common';
import { Platform } from '#libs/bus';
import { inspectOpenFile } from '#libs/disk-image';
import { disksOf, type ImageContent, type Instance, type InstanceRef, MAX_DISK_MIB } from '#libs/domain';
import { Blobs } from '../blobs/blobs';
import { ApiProblem } from '../http/problems';
import type { Exchange } from '../http/serve';
import { JobWaits } from '../jobs/job-waits';
import { ClusterReader } from '../shared/cluster-reader';
import { Commands } from '../shared/commands';
import { storeImage, type Upload } from './store-image';

/** A disk that is written to its end, with its tables. */
export const MAX_DISK_BYTES = (MAX_DISK_MIB + MAX_DISK_MIB / 64) * 2 ** 20;

export type CapturedDisk = Readonly<{ name: string; content: ImageContent; file: FileHandle }>;

/** `instance` is as it was when its disks were captured. */
export type Capture = Readonly<{
  instance: Instance;
  disks: readonly [CapturedDisk, ...CapturedDisk[]];
  /** Its UEFI variables. An agent of 0.1.0 sends none. */
  variables: CapturedDisk | undefined;
}>;

@Injectable()
export class Captures {
  constructor(
    private readonly blobs: Blobs,
    private readonly commands: Commands,
    private readonly jobs: JobWaits,
    private readonly platform: Platform,
    private readonly reader: ClusterReader,
  ) {}

  /** The disks are there until `use` ends. With no `hangUp`, it goes on when its caller has gone. */
  async with<T>(
    exchange: Exchange,
    order: InstanceRef & Readonly<{ rootOnly: boolean }>,
    use: (capture: Capture) => Promise<T>,
    hangUp = new AbortController().signal,
  ): Promise<T> {
    const { id } = await this.reader.instance({ ref: order.instance, query: order });
    return this.blobs.withLease(id, async (lease) => {
      // It takes no idempotency key: a retry needs the blobs, and those of the first try may be gone.
      const command = { ...order, type: 'CaptureDisks', instance: id } as const;
      const actor = exchange.request.caller.name;
      const { entity, job = '' } = await this.commands.submit('instance', exchange, { command, actor });
      const names = disksOf(this.reader.cluster, entity)
        .map(({ shortName }) => shortName)
        .slice(0, order.rootOnly ? 1 : undefined);
      const reported = (await this.jobs.outcome(job, exchange, hangUp)).digests;
      // A host may name any digest, and only what it uploaded for this capture is the caller's.
      const uploaded = await lease.pinned();
      const digests = reported.map((digest) => (uploaded.includes(digest) ? digest : undefined));
      const disks: CapturedDisk[] = [];
      try {
        const hasVariables = entity.spec.firmware === 'uefi' && digests.length > names.length;
        for (const [index, name] of (hasVariables ? [...names, 'UEFI variables'] : names).entries()) {
          disks.push(await this.open(name, digests[index]));
        }
        const [root, ...extras] = disks.slice(0, names.length);
        if (!root) throw new ApiProblem('conflict', `${entity.spec.name} has no disks`);
        return await use({ instance: entity, disks: [root, ...extras], variables: disks[names.length] });
      } finally {
        await Promise.all(disks.map(({ file }) => file.close()));
      }
    });
  }

  /** Takes in a disk from a host. */
  async receive(host: string, upload: Upload): Promise<ImageContent> {
    if (this.capturesOn(host).length === 0) await this.platform.replica.catchUp();
    const instances = this.capturesOn(host);
    if (instances.length === 0) throw new ApiProblem('forbidden', 'only a host that was ordered to capture a disk may');
    return this.blobs.withLease('disk', async (lease) => {
      const owners = await lease.ownersOf(instances);
      if (owners.length === 0) throw new ApiProblem('conflict', 'whoever asked for this capture has hung up');
      return storeImage(lease, { ...upload, field: 'body', format: 'qcow2', maxBytes: MAX_DISK_BYTES, owners });
    });
  }

  private capturesOn(host: string): string[] {
    const instances = [...this.reader.cluster.instances.on(host).jobs.values()];
    return instances.filter(({ job }) => job?.kind === 'capture').map(({ id }) => id);
  }

  private async open(name: string, digest = ''): Promise<CapturedDisk> {
    const file = await this.blobs.find(digest);
    if (!file) throw new ApiProblem('conflict', `its host uploaded nothing for the disk "${name}"`);
    try {
      const disk = await inspectOpenFile(file, 'qcow2');
      return { name, file, content: { digest, sizeBytes: (await file.stat()).size, ...disk } };
    } catch (error) {
      await file.close();
      throw error;
    }
  }
}
