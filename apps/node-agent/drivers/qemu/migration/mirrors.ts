// Copies a running guest's disks to a migration's target over NBD. Only the overlays travel: the target has the images.
import { z } from 'zod';
import { Failure } from '#libs/runtime';
import { CommandRefused } from '../../../system/json-socket';
import { freePort } from '../../../system/sockets';
import type { Monitor } from '../monitor';
import { CREDENTIALS } from './stream';

/** QEMU does little else while it connects, so a silent target must not keep it for long. */
const CONNECT_TIMEOUT_SECONDS = 3;
const CONNECT_TRIES = 3;
const PORT_TRIES = 3;
const PREFIX = 'mirror-';

const jobSchema = z.object({
  id: z.string(),
  status: z.string(),
  error: z.string().optional(),
  'current-progress': z.number(),
  'total-progress': z.number(),
});

export type MirrorJob = z.infer<typeof jobSchema>;

/** The target's side. It gives its port, which it has to choose because QEMU does not tell which one it got. */
export async function serveDisks(
  monitor: Monitor,
  nodes: readonly string[],
  host: string,
  tries = PORT_TRIES,
): Promise<number> {
  const port = await freePort(host);
  const addr = { type: 'inet', data: { host, port: String(port) } };
  await stopServingDisks(monitor);
  try {
    await monitor.call('nbd-server-start', { addr, 'tls-creds': CREDENTIALS });
  } catch (error) {
    if (error instanceof CommandRefused && tries > 1) return serveDisks(monitor, nodes, host, tries - 1);
    throw error;
  }
  for (const node of nodes) {
    await monitor.call('block-export-add', { type: 'nbd', id: `export-${node}`, 'node-name': node, writable: true });
  }
  return port;
}

export const stopServingDisks = (monitor: Monitor): Promise<void> => monitor.callIfNeeded('nbd-server-stop');

/** A job is on `standby` for an instant whenever QEMU drains its disk. */
export const isInStep = ({ status }: MirrorJob): boolean => status === 'ready' || status === 'standby';

const isOver = ({ status }: MirrorJob): boolean => status === 'concluded';

const wentUnanswered = (error: unknown): boolean =>
  error instanceof CommandRefused && error.message.includes('cancelled by timeout');

/** The source's side. Each disk's job, and the node that it writes to, share a name. */
export class Mirrors {
  constructor(
    private readonly monitor: Monitor,
    private readonly nodes: readonly string[],
  ) {}

  async start(host: string, port: number, maxBytesPerSecond: number): Promise<void> {
    for (const node of this.nodes) {
      await this.connect(node, host, port);
      await this.monitor.call('blockdev-mirror', {
        'job-id': PREFIX + node,
        device: node,
        target: PREFIX + node,
        sync: 'top',
        // A write completes only once both sides have it, so a busy guest cannot outrun the copy.
        'copy-mode': 'write-blocking',
        speed: Math.ceil(maxBytesPerSecond / this.nodes.length),
        'auto-dismiss': false,
      });
    }
  }

  /** Rejects with a `Failure` if any copy has failed. */
  async check(): Promise<MirrorJob[]> {
    const jobs = await this.jobs();
    const error = jobs.find((job) => job.error !== undefined)?.error;
    if (error !== undefined) throw new Failure(`cannot copy a disk: ${error}`);
    return jobs;
  }

  /**
   * Cancelling a job that is in step makes it end with a flushed, exact copy. The guest must be paused. Says whether
   * all have ended; if not, it is to be called again.
   */
  async finish(jobs: readonly MirrorJob[]): Promise<boolean> {
    if (jobs.length < this.nodes.length) throw new Failure('the copy of a disk has vanished');
    const open = jobs.filter(({ status }) => status === 'ready');
    await Promise.all(open.map(({ id }) => this.monitor.callIfNeeded('block-job-cancel', { device: id })));
    return jobs.every(isOver);
  }

  /** Cuts the connections, which frees any write of the guest's that waits for a silent target. */
  async cut(): Promise<void> {
    for (const node of this.nodes) {
      await this.monitor.callIfNeeded('yank', { instances: [{ type: 'block-node', 'node-name': PREFIX + node }] });
    }
  }

  /** Says whether all is gone. If not, it is to be called again. */
  async remove(): Promise<boolean> {
    for (const job of await this.jobs()) {
      await this.monitor.callIfNeeded(isOver(job) ? 'job-dismiss' : 'job-cancel', { id: job.id });
    }
    if ((await this.jobs()).length > 0) return false;
    for (const node of this.nodes) await this.monitor.callIfNeeded('blockdev-del', { 'node-name': PREFIX + node });
    return true;
  }

  /** A target that is merely slow gets more tries. One that refuses does not. */
  private async connect(node: string, host: string, port: number, tries = CONNECT_TRIES): Promise<void> {
    try {
      await this.monitor.call('blockdev-add', {
        driver: 'nbd',
        'node-name': PREFIX + node,
        server: { type: 'inet', host, port: String(port) },
        export: node,
        'tls-creds': CREDENTIALS,
        'open-timeout': CONNECT_TIMEOUT_SECONDS,
      });
    } catch (error) {
      if (!wentUnanswered(error) || tries === 1) throw error;
      await this.connect(node, host, port, tries - 1);
    }
  }

  private async jobs(): Promise<MirrorJob[]> {
    const jobs = z.array(jobSchema).parse(await this.monitor.call('query-jobs'));
    return jobs.filter(({ id }) => id.startsWith(PREFIX));
  }
}
