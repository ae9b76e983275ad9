// The monitor's part in a recovery. Until it ends, orders leave every guest alone, and only ask hosts to describe them.
import { type Cluster, endsRun, type Host, PROTOCOL } from '#libs/domain';
import type { Heartbeat, Orders, RunOrder } from '../../protocol';

export class RollCall {
  private readonly endedRuns = new Map<string, RunOrder[]>();
  private beganAt = 0;

  constructor(private readonly cluster: Cluster) {}

  /** A host that was waived has its turn whenever it comes back. */
  concerns({ awaited }: Host): boolean {
    return awaited || this.cluster.root.recovering;
  }

  begin(elapsed: number): void {
    this.beganAt = elapsed;
    this.endedRuns.clear();
  }

  /** An ended run is reported only for as long as orders name it, and how it ended is news that the log still needs. */
  hear(host: Host, { runs }: Heartbeat): void {
    if (!this.concerns(host)) return void this.endedRuns.delete(host.name);
    this.endedRuns.set(
      host.name,
      runs.filter(endsRun).map(({ run, instance }) => ({ run, instance, want: 'gone' })),
    );
  }

  /** At position 0 they are newer than any of the old generation, yet no run counts as missing for them. */
  ordersFor({ name }: Host): Orders | undefined {
    const { generation, settings } = this.cluster.root;
    const runs = this.endedRuns.get(name);
    return runs && { protocol: PROTOCOL, generation, position: 0, heartbeatMs: settings.heartbeatMs, runs };
  }

  /** It lasts long enough to hear the hosts that only the lost events knew of. */
  isComplete(elapsed: number): boolean {
    const { hosts, settings } = this.cluster;
    if (elapsed - this.beganAt < settings.hostTimeoutMs) return false;
    for (const { awaited } of hosts.values()) if (awaited) return false;
    return true;
  }
}
