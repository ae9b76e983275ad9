// A capture has a stopped instance's host flatten its disks and upload them, perhaps to another gateway. The log names
// those blobs in no lasting way, so the gateway that takes them in pins them for the lease of whoever is waiting.
import assert from 'node:assert';
import type { FileHandle } from 'node:fs/promises';
import { Injectable } from '@nestjs/common';
import { Platform } from '#libs/bus';
import { inspectOpenFile } from '#libs/disk-image';
import {
  DEFAULT_PROJECT,
  type ImageContent,
  type Instance,
  type InstanceRef,
  type Job,
  MAX_DISK_MIB,
  ROOT_DISK,
} from '#libs/domain';
import { Blobs } from '../blobs/blobs';
import type { Lease } from '../blobs/lease';
import { ApiProblem } from '../http/problems';
import type { Exchange } from '../http/serve';
import type { Doing } from '../jobs/gateway-jobs';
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
  /** The state of its TPM, if it has had one, and the capture is not for an image. */
  tpm: CapturedDisk | undefined;
}>;

/** In the order in which a host uploads them, after the disks. */
const STATE_TITLES = ['UEFI variables', 'TPM state'];

type Use<T> = (capture: Capture) => Promise<T>;

@Injectable()
export class Captures {
  constructor(
    private readonly blobs: Blobs,
    private readonly commands: Commands,
    private readonly jobs: JobWaits,
    private readonly platform: Platform,
    private readonly reader: ClusterReader,
  ) {}

  /** For a caller who is waiting. The disks are there until `use` ends. */
  async forCaller<T>(exchange: Exchange, ref: InstanceRef, use: Use<T>, hangUp: AbortSignal): Promise<T> {
    const { id } = await this.reader.instance({ ref: ref.instance, query: ref });
    return this.blobs.withLease(id, async (lease) => {
      // It takes no idempotency key: a retry needs the blobs, and those of the first try may be gone.
      const command = { ...ref, type: 'CaptureDisks', instance: id, rootOnly: false } as const;
      const actor = exchange.request.caller.name;
      const { job = '' } = await this.commands.submit('instance', exchange, { command, actor });
      return this.using(lease, await this.outcome(job, hangUp), use);
    });
  }

  /** The root disk, for a gateway's job. If another gateway began that, its capture and its lease are taken over. */
  forJob<T>({ job, signal }: Doing, instance: string, use: Use<T>): Promise<T> {
    const { id, project, user: actor } = job;
    const work = async (lease: Lease): Promise<T> => {
      const earlier = this.latestFor(job);
      const kept = earlier && (await this.salvage(lease, earlier, signal));
      if (kept) return this.using(lease, kept, use);
      const command = { type: 'CaptureDisks', project, instance, rootOnly: true, partOf: id } as const;
      await this.commands.submit('job', null, { command, actor });
      return this.using(lease, await this.outcome(this.latestFor(job)?.id ?? '', signal), use);
    };
    return this.blobs.withLease(instance, work, id);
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

  private latestFor({ id, project }: Job): Job | undefined {
    const { jobs } = this.reader.cluster;
    return [...jobs.endedIn(project), ...jobs.running].findLast(({ work }) => work.partOf === id);
  }

  /** Gives nothing if it has to be done again: its upload may have died with its gateway, or its lease have lapsed. */
  private async salvage(lease: Lease, { id }: Job, signal: AbortSignal): Promise<Job | undefined> {
    const capture = await this.outcome(id, signal).catch((error: unknown) => {
      if (this.reader.cluster.jobs.get(id)?.state !== 'failed') throw error;
    });
    const uploaded = await lease.pinned();
    return capture?.digests.every((digest) => uploaded.includes(digest)) ? capture : undefined;
  }

  /** Its instance cannot start meanwhile, so a capture that nobody wants any more is called off. */
  private async outcome(id: string, signal: AbortSignal): Promise<Job> {
    try {
      return await this.jobs.outcome(id, signal);
    } catch (error) {
      const job = this.reader.cluster.jobs.get(id);
      const mayBeTakenOver = error instanceof ApiProblem && error.code === 'unavailable';
      if (job?.state === 'running' && !mayBeTakenOver)
        await this.platform.bus.submit({
          command: { type: 'CancelJob', project: job.project ?? DEFAULT_PROJECT, job: id },
          actor: job.user,
        });
      throw error;
    }
  }

  private async using<T>(lease: Lease, { work, serial, digests: reported }: Job, use: Use<T>): Promise<T> {
    const [instance] = await this.reader.entitiesAt('instance', work.instances, serial);
    assert(instance, 'a capture is of an instance');
    const names = [ROOT_DISK, ...instance.spec.disks.map(({ name }) => name)].slice(0, work.volumes.length);
    // A host may name any digest, and only what it uploaded for this capture is the caller's.
    const uploaded = await lease.pinned();
    const digests = reported.map((digest) => (uploaded.includes(digest) ? digest : undefined));
    const disks: CapturedDisk[] = [];
    try {
      const beside = instance.spec.firmware === 'uefi' ? STATE_TITLES : [];
      for (const [index, name] of [...names, ...beside.slice(0, digests.length - names.length)].entries()) {
        disks.push(await this.open(name, digests[index]));
      }
      const [root, ...extras] = disks.slice(0, names.length);
      if (!root) throw new ApiProblem('conflict', `${instance.spec.name} has no disks`);
      const [variables, tpm] = disks.slice(names.length);
      return await use({ instance, disks: [root, ...extras], variables, tpm });
    } finally {
      await Promise.all(disks.map(({ file }) => file.close()));
    }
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
