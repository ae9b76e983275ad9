// Has QEMU copy a backup into the disk that lies on it. All that it goes by is in QEMU, so any agent can take the next step.
import { z } from 'zod';
import { MIB } from '#libs/disk-image';
import { bytesOf, type DiskFeed, requireNode, STREAM_JOB } from '../../../storage';
import { files } from '../../../system/files';
import { nodesFrom } from '../disks/block-graph';
import type { GuestDisks } from '../disks/guest-disks';
import { type MirrorJob, queryJobs } from '../migration/mirrors';

/**
 * The copy has one read under way at a time, so none of the guest's waits behind more than that. But it also takes
 * processor time and fills the host's cache with what the guest's flushes have to wait for. So while a guest boots, it is
 * held to this speed for as long as the guest goes on reading.
 */
const GENTLE_BYTES_PER_SECOND = 16 * MIB;
const BOOT_MS = 120_000;
const QUIET_MS = 2000;
const RETRY_MS = 2000;
const FIRMWARE_MS = 2000;

const statsSchema = z.array(z.object({ stats: z.object({ rd_operations: z.number() }) }));
const namedSchema = z.object({ 'node-name': z.string() });

export class DiskCopy {
  /** How much of the disk it has passed, holes included. */
  doneBytes = 0;
  readonly totalBytes = bytesOf(this.feed.spec);
  private readonly beganAtMs = performance.now();
  private reads = { count: 0, atMs: this.beganAtMs };
  private bootedAtMs: number | undefined;
  private speed: number | undefined;
  private triedAtMs = -Infinity;

  constructor(
    readonly feed: DiskFeed,
    private readonly guest: GuestDisks,
  ) {}

  /** Says whether the disk now stands alone, durably. If not, it is to be called again. */
  async step(): Promise<boolean> {
    const { live, disks } = this.guest;
    const [job] = queryJobs(await live.qmp('query-jobs', {}), this.feed.name);
    if (job) return this.follow(job).then(() => false);
    const node = await requireNode(disks.diskOf(this.feed.spec), live);
    // Only a copy that went through to its end takes the backup from under the disk.
    if ((await nodesFrom(live, node)).includes(this.feed.name)) return this.begin(node).then(() => false);
    this.doneBytes = this.totalBytes;
    await this.flush(node);
    return true;
  }

  private async begin(node: string): Promise<void> {
    this.speed = await this.wantedSpeed();
    if (this.isInFirmware() || !this.mayTry()) return;
    // With `stop`, a copy that finds the pool full keeps its place.
    const how = { speed: this.speed, 'on-error': 'stop', ...STREAM_JOB };
    await this.guest.live.qmp('block-stream', { 'job-id': this.jobId, device: node, ...how });
  }

  private async follow(job: MirrorJob): Promise<void> {
    const { monitor } = this.guest.qemu;
    this.doneBytes = job['current-progress'];
    if (job.status === 'paused' && this.mayTry()) await monitor.callIfNeeded('job-resume', { id: job.id });
    const speed = await this.wantedSpeed();
    if (speed !== this.speed) await monitor.callIfNeeded('block-job-set-speed', { device: job.id, speed });
    this.speed = speed;
  }

  /** A reopen is the one command that flushes a node and tells if that failed. */
  private async flush(node: string): Promise<void> {
    const { live, disks } = this.guest;
    const disk = disks.diskOf(this.feed.spec);
    // The guest stands still during the reopen, so the bulk is written out before.
    for (const path of await disk.lockedFiles()) await files.sync(path);
    const { blockdev } = await disk.open(node, null, (path) => path);
    const file = namedSchema.parse(blockdev.file)['node-name'];
    await live.qmp('blockdev-reopen', { options: [{ ...blockdev, file }] });
  }

  /** Jobs and nodes may not share a name. */
  private get jobId(): string {
    return `${this.feed.name}-copy`;
  }

  /** Firmware resets each disk several times before it reads any, and at each reset QEMU would wait for the copy's read. */
  private isInFirmware(): boolean {
    this.bootedAtMs ??= performance.now();
    return this.reads.count === 0 && performance.now() - this.bootedAtMs < FIRMWARE_MS;
  }

  /** To start a job, QEMU waits for the guest's reads, and would answer nothing else while those are stalled. */
  private mayTry(): boolean {
    if (!this.feed.hasWorker || performance.now() - this.triedAtMs < RETRY_MS) return false;
    this.triedAtMs = performance.now();
    return true;
  }

  /** Zero is no limit. */
  private async wantedSpeed(): Promise<number> {
    if (performance.now() - this.beganAtMs > BOOT_MS) return 0;
    const devices = statsSchema.parse(await this.guest.live.qmp('query-blockstats', {}));
    const count = devices.reduce((sum, { stats }) => sum + stats.rd_operations, 0);
    if (count !== this.reads.count) this.reads = { count, atMs: performance.now() };
    return performance.now() - this.reads.atMs < QUIET_MS ? GENTLE_BYTES_PER_SECOND : 0;
  }
}
