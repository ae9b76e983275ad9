import { Injectable } from '@nestjs/common';
import { type Liveness, LIVENESS_PERIOD_MS, type Progress, type Proposing, PROPOSING } from '#libs/control';
import { lookUp, type Reason } from '#libs/domain';

const TRUSTED_FOR_MS = 3 * LIVENESS_PERIOD_MS;

/** Nothing but an operator waits on this, so a busy one is given longer. */
const PRESENT_FOR_MS = 10_000;

export const EMPTY_REPORT: Liveness = {
  overdue: [],
  contested: [],
  fences: {},
  storageFault: null,
  progress: {},
  work: {},
  dropped: { malformed: 0, unregistered: 0 },
};

/** The monitors' latest word. Heartbeats are not events, so the replica cannot know that one is late. */
@Injectable()
export class MonitorReports {
  latest: Liveness = EMPTY_REPORT;
  private overdue: ReadonlySet<string> = new Set();
  private readonly serviceWork = new Map<string, Readonly<{ progress: Progress; at: number }>>();
  private heardAt = performance.now();
  private readonly proposersHeardAt = new Map(PROPOSING.map((service) => [service, performance.now()]));

  record(liveness: Liveness): void {
    this.latest = liveness;
    this.overdue = new Set(liveness.overdue);
    this.heardAt = performance.now();
  }

  /** A gateway or a backup-worker has told how far its jobs are. */
  recordServiceWork(work: Liveness['work']): void {
    const at = performance.now();
    for (const [job, heard] of this.serviceWork) if (at - heard.at >= TRUSTED_FOR_MS) this.serviceWork.delete(job);
    for (const [job, progress] of Object.entries(work)) this.serviceWork.set(job, { progress, at });
  }

  /** Of a run or a job, if whoever does it has told that lately. */
  progressOf(id: string): Progress | undefined {
    const heard = this.serviceWork.get(id);
    if (heard) return performance.now() - heard.at < TRUSTED_FOR_MS ? heard.progress : undefined;
    return this.monitorIsHeard ? lookUp(this.latest.work, id) : undefined;
  }

  notePresence(service: Proposing): void {
    this.proposersHeardAt.set(service, performance.now());
  }

  isPresent(service: Proposing): boolean {
    return performance.now() - (this.proposersHeardAt.get(service) ?? 0) < PRESENT_FOR_MS;
  }

  get monitorIsHeard(): boolean {
    return performance.now() - this.heardAt < TRUSTED_FOR_MS;
  }

  /** Why a host that fell silent now would not be fenced, where the log cannot tell. */
  get fencingFault(): Reason | null {
    if (!this.monitorIsHeard) return { code: 'no-monitor' };
    const { storageFault } = this.latest;
    return storageFault === null ? null : { code: 'monitor-cannot-fence', error: storageFault };
  }

  /** What the fence of a host that is down waits for. */
  fenceOf(host: string): string | null {
    const { fences } = this.latest;
    return this.monitorIsHeard && Object.hasOwn(fences, host) ? (fences[host] ?? null) : null;
  }

  /** With no monitor to vouch for them, all reports count as overdue. */
  isOverdue(host: string): boolean {
    return this.overdue.has(host) || !this.monitorIsHeard;
  }
}
