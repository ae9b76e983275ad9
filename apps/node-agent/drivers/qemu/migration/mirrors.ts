// Copies a running guest's disks to a migration's target over NBD. Only what the target lacks travels.
import { z } from 'zod';
import type { RunSpec } from '#libs/control';
import { Failure } from '#libs/runtime';
import { CommandRefused } from '../../../system/json-socket';
import { freePort } from '../../../system/sockets';
import type { Monitor } from '../monitor';
import { type DiskExport, type Route, routesOf, topOf } from './exports';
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

/** Gives the port, which it has to choose because QEMU does not tell which one it got. */
export async function serveDisks(
  monitor: Monitor,
  served: readonly DiskExport[],
  host: string,
  tries = PORT_TRIES,
): Promise<number> {
  const port = await freePort(host);
  const addr = { type: 'inet', data: { host, port: String(port) } };
  await stopServingDisks(monitor);
  try {
    await monitor.call('nbd-server-start', { addr, 'tls-creds': CREDENTIALS });
  } catch (error) {
    if (error instanceof CommandRefused && tries > 1) return serveDisks(monitor, served, host, tries - 1);
    throw error;
  }
  for (const [index, { name, node, isReadOnly, bitmap }] of served.entries()) {
    await monitor.call('block-export-add', {
      type: 'nbd',
      id: `export-${index}`,
      name,
      'node-name': node,
      writable: !isReadOnly,
      ...(bitmap !== undefined && { bitmaps: [bitmap] }),
    });
  }
  return port;
}

export const stopServingDisks = (monitor: Monitor): Promise<void> => monitor.callIfNeeded('nbd-server-stop');

/** A job is on `standby` for an instant whenever QEMU drains its disk. */
export const isInStep = ({ status }: MirrorJob): boolean => status === 'ready' || status === 'standby';

export const isOver = ({ status }: MirrorJob): boolean => status === 'concluded';

/** Those in an answer to `query-jobs` whose ids begin so. */
export const queryJobs = (answer: unknown, prefix: string): MirrorJob[] =>
  z
    .array(jobSchema)
    .parse(answer)
    .filter(({ id }) => id.startsWith(prefix));

const lacksExport = (error: unknown): boolean => error instanceof CommandRefused && /export/i.test(error.message);

const wentUnanswered = (error: unknown): boolean =>
  error instanceof CommandRefused && error.message.includes('cancelled by timeout');

/** The source's side. Each disk's job, and the node that it writes to, share a name. */
export class Mirrors {
  private readonly copies = this.spec.disks.flatMap((disk, index) =>
    this.names?.includes(disk.name) === false ? [] : { disk, id: `${PREFIX}disk${index}` },
  );

  /** Without `names`, all disks are copied. */
  constructor(
    private readonly monitor: Monitor,
    private readonly spec: RunSpec,
    private readonly names: readonly string[] | undefined,
  ) {}

  get diskNames(): string[] {
    return this.copies.map(({ disk }) => disk.name);
  }

  async start(host: string, port: number, maxBytesPerSecond: number): Promise<void> {
    const unknown = this.names?.find((name) => !this.spec.disks.some((disk) => disk.name === name));
    if (unknown !== undefined) throw new Failure(`the guest does not have the disk ${unknown}`);
    for (const { disk, id } of this.copies) {
      const { node, hasLayers } = await topOf(this.monitor, disk);
      const { sync } = await this.connectToAny(id, routesOf(this.spec, disk, hasLayers, this.names), host, port);
      await this.monitor.call('blockdev-mirror', {
        'job-id': id,
        device: node,
        target: id,
        sync,
        // A write completes only once both sides have it, so a busy guest cannot outrun the copy.
        'copy-mode': 'write-blocking',
        speed: Math.ceil(maxBytesPerSecond / this.copies.length),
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
    if (jobs.length < this.copies.length) throw new Failure('the copy of a disk has vanished');
    const open = jobs.filter(({ status }) => status === 'ready');
    await Promise.all(open.map(({ id }) => this.monitor.callIfNeeded('block-job-cancel', { device: id })));
    return jobs.every(isOver);
  }

  /** Cuts the connections, which frees any write of the guest's that waits for a silent target. */
  async cut(): Promise<void> {
    for (const { id } of this.copies) {
      await this.monitor.callIfNeeded('yank', { instances: [{ type: 'block-node', 'node-name': id }] });
    }
  }

  /** Says whether all is gone. If not, it is to be called again. */
  async remove(): Promise<boolean> {
    for (const job of await this.jobs()) {
      await this.monitor.callIfNeeded(isOver(job) ? 'job-dismiss' : 'job-cancel', { id: job.id });
    }
    if ((await this.jobs()).length > 0) return false;
    for (const { id } of this.copies) await this.monitor.callIfNeeded('blockdev-del', { 'node-name': id });
    return true;
  }

  private async connectToAny(id: string, routes: readonly Route[], host: string, port: number): Promise<Route> {
    let refusal: unknown;
    for (const route of routes) {
      try {
        await this.connect(id, route, host, port);
        return route;
      } catch (error) {
        if (!lacksExport(error)) throw error;
        refusal = error;
      }
    }
    throw refusal;
  }

  /** A target that is merely slow gets more tries. One that refuses does not. */
  private async connect(id: string, route: Route, host: string, port: number, tries = CONNECT_TRIES): Promise<void> {
    try {
      await this.monitor.call('blockdev-add', {
        driver: 'nbd',
        'node-name': id,
        server: { type: 'inet', host, port: String(port) },
        export: route.name,
        'tls-creds': CREDENTIALS,
        'open-timeout': CONNECT_TIMEOUT_SECONDS,
      });
    } catch (error) {
      if (!wentUnanswered(error) || tries === 1) throw error;
      await this.connect(id, route, host, port, tries - 1);
    }
  }

  private async jobs(): Promise<MirrorJob[]> {
    return queryJobs(await this.monitor.call('query-jobs'), PREFIX);
  }
}
