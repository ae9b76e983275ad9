import type { Settings } from '#libs/domain';
import type { ListeningClock } from './listening-clock';

/** `turn` orders those that were heard at the same moment. */
type Watch = { heardAt: number; turn: number; probe: { sentAt: number; failedAt?: number } | undefined };

export type Silent = Readonly<{
  /** They have missed a heartbeat. */
  overdue: readonly string[];
  /** They have been silent for the whole timeout, and are to be asked directly. */
  toProbe: readonly string[];
  /** They did not answer that either. */
  lost: readonly string[];
}>;

/** How long each host that is up has been silent, on the listening clock. */
export class Silence {
  /** Each is changed in place. A new one for every heartbeat would live just long enough to fill the old heap. */
  private readonly watches = new Map<string, Watch>();
  private turns = 0;

  constructor(private readonly clock: ListeningClock) {}

  heard(host: string, now: number): void {
    const news = { heardAt: this.clock.stamp(now), turn: ++this.turns, probe: undefined };
    const watch = this.watches.get(host);
    if (watch) Object.assign(watch, news);
    else this.watches.set(host, news);
  }

  watch(host: string, now: number): void {
    if (!this.watches.has(host)) this.heard(host, now);
  }

  forget(host: string): void {
    this.watches.delete(host);
  }

  /** A good answer has been `heard` by now, which dropped the probe. */
  probeEnded(host: string, now: number): void {
    const probe = this.watches.get(host)?.probe;
    if (probe) probe.failedAt = this.clock.stamp(now);
  }

  check({ heartbeatMs, hostTimeoutMs }: Settings): Silent {
    const { elapsed, resumedAt } = this.clock;
    const silent = { overdue: new Array<string>(), toProbe: new Array<string>(), lost: new Array<string>() };
    for (const [host, watch] of this.silentFor(Math.min(2 * heartbeatMs, hostTimeoutMs))) {
      silent.overdue.push(host);
      if (elapsed - Math.max(watch.heardAt, resumedAt) < hostTimeoutMs) continue;
      if (!watch.probe || watch.probe.sentAt <= resumedAt) {
        watch.probe = { sentAt: elapsed };
        silent.toProbe.push(host);
      } else if (watch.probe.failedAt !== undefined && watch.probe.failedAt <= elapsed) {
        // An echo sent after the failure has come back, so the fault was not ours.
        silent.lost.push(host);
      }
    }
    return silent;
  }

  /** The longest silent lead. */
  private silentFor(ms: number): (readonly [string, Watch])[] {
    const { elapsed } = this.clock;
    const found: (readonly [string, Watch])[] = [];
    this.watches.forEach((watch, host) => elapsed - watch.heardAt >= ms && found.push([host, watch]));
    return found.sort(([, a], [, b]) => a.turn - b.turn);
  }
}
