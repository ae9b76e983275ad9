// The source's side of a migration: copy the disks if they are not shared, and then the memory.
import { z } from 'zod';
import type { DesiredState } from '#libs/control';
import { MIB } from '#libs/disk-image';
import { Failure } from '#libs/runtime';
import type { RunFolder } from '../../../runs/run-folder';
import { dimmsOf } from '../hardware/size';
import type { Monitor } from '../monitor';
import { AGENT_RESTARTED, type Attempt, type AttemptProgress } from './attempt';
import { bitsOffered, offerCheckpoints, withdrawCheckpoints } from './checkpoints';
import { isInStep, type MirrorJob, Mirrors } from './mirrors';
import {
  type Capability,
  causeOf,
  configureStream,
  hasBroken,
  installKey,
  isFlowing,
  memorySent,
  queryStream,
  relaxIfStalling,
  removeKey,
  type Stream,
  tcpUri,
} from './stream';

type SendOrder = NonNullable<DesiredState['send']>;
type Stage = Readonly<{ name: 'disks'; order: SendOrder } | { name: 'memory' | 'inherited' }>;

/** With `return-path`, a stream is `completed` only once the target has said that it loaded all of it. */
export const SOURCE_CAPABILITIES: readonly Capability[] = ['events', 'return-path', 'auto-converge'];

/**
 * By this many passes over its memory, QEMU has slowed a guest as far as it can. One that still dirties memory faster
 * than it is sent will never arrive, so what is sent after that is no progress.
 */
const USEFUL_PASSES = 40;

const bytesPerSecond = ({ maxMiBPerSecond }: SendOrder): number => Math.ceil(maxMiBPerSecond * MIB);

/** The run state tells this attempt's `completed` from an earlier one's, after which the guest has always executed. */
const isSent = (state: string, { status }: Stream): boolean =>
  status === 'completed' && (state === 'postmigrate' || state === 'finish-migrate');

export class Send implements Attempt {
  private readonly mirrors = new Mirrors(this.monitor, this.folder.record.spec, this.disks);
  /** Once the disks are in step, their copies count the guest's own writes, which are no progress. */
  private readonly useful = { diskBytes: 0, memoryBytes: 0 };
  private stage: Stage = { name: 'inherited' };
  private bitmapBits: number | undefined;

  /** An attempt that an earlier agent began has no `order`. */
  constructor(
    private readonly monitor: Monitor,
    private readonly folder: RunFolder,
    private readonly disks: SendOrder['disks'],
    private readonly order?: SendOrder,
  ) {}

  async begin(): Promise<void> {
    const { order } = this;
    if (!order) throw new Failure(AGENT_RESTARTED);
    await installKey(this.monitor, this.folder.path, order.key, 'client');
    if (order.to.diskPort === null) return this.sendMemory(order);
    await this.mirrors.start(order.to.address, order.to.diskPort, bytesPerSecond(order));
    this.stage = { name: 'disks', order };
  }

  async isWhole(state: string): Promise<boolean> {
    return isSent(state, await queryStream(this.monitor));
  }

  async advance(): Promise<AttemptProgress> {
    if (this.stage.name === 'disks') return this.awaitDisks(this.stage.order);
    const stream = await queryStream(this.monitor);
    if (this.stage.name === 'inherited') {
      if (!isFlowing(stream) && !isSent(await this.monitor.state(), stream)) throw new Failure(AGENT_RESTARTED);
      this.stage = { name: 'memory' };
    }
    if (stream.status === 'completed') return 'whole';
    if (hasBroken(stream)) throw new Failure(causeOf(stream));

    if (stream.ram && stream.ram['dirty-sync-count'] <= USEFUL_PASSES) this.useful.memoryBytes = stream.ram.transferred;
    if (stream.status === 'active') this.bitmapBits ??= await bitsOffered(this.monitor);
    await relaxIfStalling(this.monitor, stream, this.bitmapBits);
    const jobs = await this.mirrors.check();
    if (stream.status === 'pre-switchover' && (await this.mirrors.finish(jobs))) {
      // The status lags behind an earlier `migrate-continue`, so the stream may have moved on since it was read.
      await this.monitor.callIfNeeded('migrate-continue', { state: 'pre-switchover' });
    }
    return this.progressOf(jobs, memorySent(stream)?.done);
  }

  cut(): Promise<void> {
    return this.mirrors.cut();
  }

  async clear(): Promise<boolean> {
    if (!(await this.mirrors.remove()) || !(await withdrawCheckpoints(this.monitor))) return false;
    await removeKey(this.monitor, this.folder.path);
    return true;
  }

  private async awaitDisks(order: SendOrder): Promise<AttemptProgress> {
    const jobs = await this.mirrors.check();
    this.useful.diskBytes = jobs.reduce((sum, job) => sum + job['current-progress'], 0);
    if (jobs.every(isInStep)) await this.sendMemory(order);
    return this.progressOf(jobs, 0);
  }

  private async sendMemory(order: SendOrder): Promise<void> {
    const { address, port, diskPort } = order.to;
    const [capabilities, maxBytesPerSecond] = [[...SOURCE_CAPABILITIES], bytesPerSecond(order)];
    if (diskPort !== null) {
      // The copies of the disks have to end between the guest's last write and QEMU's letting go of them.
      capabilities.push('pause-before-switchover');
      if (await offerCheckpoints(this.monitor, this.mirrors.diskNames, maxBytesPerSecond))
        capabilities.push('dirty-bitmaps');
    }
    await configureStream(this.monitor, { capabilities, encrypted: true, maxBytesPerSecond });
    if (await this.mayMissWrites()) await this.monitor.call('stop');
    // If the answer is lost, only QEMU knows whether the stream has begun.
    this.stage = { name: 'inherited' };
    await this.monitor.call('migrate', { uri: tcpUri(address, port) });
    this.stage = { name: 'memory' };
  }

  /** hardware/size.ts says why. */
  private async mayMissWrites(): Promise<boolean> {
    if (dimmsOf(this.folder.record.spec).length === 0) return false;
    return !z.object({ enabled: z.boolean() }).parse(await this.monitor.call('query-kvm')).enabled;
  }

  private progressOf(jobs: readonly MirrorJob[], memoryDone = 0): AttemptProgress {
    const done = jobs.reduce((sum, job) => sum + job['current-progress'], memoryDone);
    const total = jobs.reduce((sum, job) => sum + job['total-progress'], this.folder.record.spec.memoryMiB * MIB);
    return { fraction: done / total, usefulBytes: this.useful.diskBytes + this.useful.memoryBytes };
  }
}
