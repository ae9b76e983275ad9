import type { Settings } from '#libs/domain';
import type { Hearing } from './hearing';

type Watch = { readonly heardAt: number; probe?: { sentAt: number; failedAt?: number } };

export type Silent = Readonly<{
  /** They have missed a heartbeat. */
  overdue: readonly string[];
  /** They have been silent for the whole timeout, and are to be asked directly. */
  toProbe: readonly string[];
  /** They did not answer that either. */
  lost: readonly string[];
}>;

/** How long each host that is up has been silent, on the hearing clock. */
export class Silence {
  /** The longest silent come first, so a check stops at the first host that is on time. */
  private readonly watches = new Map<string, Watch>();

  constructor(private readonly hearing: Hearing) {}

  heard(host: string, now: number): void {
    this.watches.delete(host);
    this.watches.set(host, { heardAt: this.hearing.stamp(now) });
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
    if (probe) probe.failedAt = this.hearing.stamp(now);
  }

  check({ heartbeatMs, hostTimeoutMs }: Settings): Silent {
    const { elapsed, resumedAt } = this.hearing;
    const silent = { overdue: new Array<string>(), toProbe: new Array<string>(), lost: new Array<string>() };
    for (const [host, watch] of this.watches) {
      if (elapsed - watch.heardAt < Math.min(2 * heartbeatMs, hostTimeoutMs)) break;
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
}
