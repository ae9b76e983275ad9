// Knows whether an rbd pool works, and how full it is. It is asked every few seconds, and asks Ceph far less often.
import { z } from 'zod';
import { MIB } from '#libs/disk-image';
import type { Jail } from '#libs/jail';
import { type Logger, waitAtMost } from '#libs/runtime';
import type { Space } from '../pool';
import type { CephClient } from './ceph-client';
import { faultOf, localFault } from './faults';

const CHECK_EVERY_MS = 10_000;
/** That takes `ceph`. */
const MEASURE_EVERY_MS = 30_000;
const LIMIT = { limitMs: 15_000 };
const FIRST_ANSWER_MS = 1500;

const NO_SPACE: Space = { totalMiB: 0, freeMiB: 0 };

const statsSchema = z.object({ stored: z.number(), max_avail: z.number(), quota_bytes: z.number().default(0) });
const usageSchema = z.object({ pools: z.array(z.object({ name: z.string(), stats: statsSchema })) });

/** Both figures are of what guests can store, after replication. */
function spaceOf({ stored, max_avail, quota_bytes }: z.infer<typeof statsSchema>): Space {
  const total = Math.min(stored + max_avail, quota_bytes || Infinity);
  return { totalMiB: Math.floor(total / MIB), freeMiB: Math.floor(Math.max(0, total - stored) / MIB) };
}

export class Survey {
  /** There is none before the first check has ended, so that work which comes with a new pool waits for that. */
  fault: string | undefined;
  private measured = NO_SPACE;
  private checkedAt = -Infinity;
  private measuredAt = -Infinity;
  private checking: Promise<void> | undefined;
  private isClosed = false;

  constructor(
    private readonly ceph: CephClient,
    private readonly jail: Jail,
    private readonly logger: Logger,
  ) {}

  get isWorking(): boolean {
    return this.checkedAt > -Infinity && !this.fault;
  }

  async space(): Promise<Space> {
    const isFirst = this.checkedAt === -Infinity && !this.checking;
    const isDue = performance.now() - this.checkedAt > CHECK_EVERY_MS;
    if (isDue && !this.isClosed) await waitAtMost(isFirst ? FIRST_ANSWER_MS : 0, this.check());
    return this.fault ? NO_SPACE : this.measured;
  }

  /** It asks again if it has no figures, so that a pool which is new does not seem full. */
  async measuredSpace(): Promise<Space> {
    if (this.measured.totalMiB === 0) await this.check();
    return this.space();
  }

  /** Never rejects. */
  check(): Promise<void> {
    return (this.checking ??= this.findFault().then((fault) => {
      const pool = this.ceph.order.name;
      if (fault && fault !== this.fault && !this.isClosed) this.logger.warn({ pool, fault }, 'cannot use a pool');
      [this.fault, this.checkedAt, this.checking] = [fault, performance.now(), undefined];
    }));
  }

  close(): void {
    this.isClosed = true;
  }

  private async findFault(): Promise<string | undefined> {
    const { ceph } = this;
    try {
      const local = this.isWorking ? undefined : await localFault(ceph, this.jail);
      if (local) return local;
      // It reads an object, so it needs a monitor, the key, the pool and an OSD.
      await ceph.run('rbd', ['namespace', 'ls', ceph.order.pool], LIMIT);
      if (performance.now() - this.measuredAt > MEASURE_EVERY_MS) await this.measure();
      return undefined;
    } catch (error) {
      return faultOf(ceph.order, error);
    }
  }

  private async measure(): Promise<void> {
    const { pools } = await this.ceph.json(usageSchema, 'ceph', ['df', 'detail'], LIMIT);
    const stats = pools.find(({ name }) => name === this.ceph.order.pool)?.stats;
    this.measured = stats ? spaceOf(stats) : NO_SPACE;
    // Ceph's manager takes some seconds to learn of a new pool.
    if (this.measured.totalMiB > 0) this.measuredAt = performance.now();
  }
}
