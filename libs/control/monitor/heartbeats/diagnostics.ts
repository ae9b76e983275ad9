import type { Cluster } from '#libs/domain';
import type { Liveness } from '../../messages';
import type { Heartbeat } from '../../protocol';

export type Dropped = 'malformed' | 'unregistered';

/** A superseded agent that is still heard this long after the first time is alive, and not merely late. */
const CONTEST_MS = 5000;

/** What heartbeats show that is only for people to see. Nothing is decided by it. */
export class HeartbeatDiagnostics {
  private readonly dropped = { malformed: 0, unregistered: 0 };
  private readonly progress = new Map<string, number>();
  private readonly secondAgents = new Map<string, Readonly<{ since: number; until: number }>>();

  constructor(private readonly cluster: Cluster) {}

  get shown(): Pick<Liveness, 'contested' | 'progress' | 'dropped'> {
    const contested = [...this.secondAgents].flatMap(([host, { since, until }]) =>
      until - since >= CONTEST_MS ? host : [],
    );
    return { contested, progress: Object.fromEntries(this.progress), dropped: { ...this.dropped } };
  }

  drop(why: Dropped): Dropped {
    this.dropped[why] += 1;
    return why;
  }

  noteSecondAgent(host: string, now: number): void {
    this.secondAgents.set(host, { since: this.secondAgents.get(host)?.since ?? now, until: now });
  }

  forgetSilentSecondAgents(now: number): void {
    const { hostTimeoutMs } = this.cluster.settings;
    for (const [host, { until }] of this.secondAgents) if (now - until > hostTimeoutMs) this.secondAgents.delete(host);
  }

  noteProgress(host: string, { runs }: Heartbeat): void {
    for (const { run, transfer } of runs) {
      if (transfer?.percent === undefined) continue;
      const target = this.cluster.instances.on(host).instances.get(run)?.migration?.target;
      if (target?.id === transfer.attempt) this.progress.set(target.id, transfer.percent);
    }
  }

  forgetProgress(target: string): void {
    this.progress.delete(target);
  }
}
