import { type Cluster, type Command, type Host, involvedWith, isLostIn, Outage } from '#libs/domain';
import { Fence, type FenceOutcome, type FenceStep } from './fence';
import type { Leases } from './leases';

/** Keeps the monitor's announcement inside one message. */
const MAX_WAITS_TOLD = 200;

/** For each the manager weighs every host, and it must get to other commands in between. */
const MAX_CONCLUDED = 32;

const HELD = 'not fenced: its ha guests have ended, and start elsewhere once the failover setting is on again';

export type FenceWork = Readonly<{ steps: FenceStep[]; conclusions: [host: string, Command][] }>;

/** A fence for each host that the log has as lost. */
export class Fences {
  private readonly fences = new Map<string, Fence>();

  constructor(
    private readonly cluster: Cluster,
    private readonly leases: Leases,
    private readonly canPowerOff: boolean,
  ) {
    for (const host of cluster.hosts.values()) this.notice(host);
  }

  get waits(): Record<string, string> {
    const open = [...this.fences.values()].filter(({ host }) => host.liveness === 'down').slice(0, MAX_WAITS_TOLD);
    return Object.fromEntries(open.map(({ host, waitsFor }) => [host.name, waitsFor]));
  }

  notice(host: Host): void {
    const fence = this.fences.get(host.name);
    if (host.removed || !isLostIn(host, host.epoch)) this.fences.delete(host.name);
    else if (fence?.host.epoch === host.epoch) fence.host = host;
    else this.fences.set(host.name, new Fence(host, this.canPowerOff));
  }

  stepEnded({ do: step, host }: FenceStep, outcome: FenceOutcome, now: number): void {
    const fence = this.fences.get(host.name);
    if (fence?.host.id === host.id && fence.host.epoch === host.epoch) fence.stepEnded(step, outcome, now);
  }

  /** The log may have a host as down that this monitor hears, or has not listened for long enough to miss. */
  advance(now: number, overdue: readonly string[], isSilent: (host: string) => boolean): FenceWork {
    const { cluster } = this;
    const work: FenceWork = { steps: [], conclusions: [] };
    if (this.fences.size === 0) return work;
    const lost = Array.from(this.fences.values(), ({ host }) => host);
    const doubtful = overdue.map((name) => ({ name }));
    const outage = new Outage(cluster, lost, doubtful);
    for (const [name, fence] of this.fences) {
      const { host } = fence;
      const mayStep = isSilent(name) && (host.liveness === 'down' || cluster.root.storage !== null);
      const step = mayStep ? fence.nextStep(now, () => outage.whyNotFence(host)) : undefined;
      if (!mayStep) fence.silenceEnded();
      if (step) work.steps.push(step);
      const by = fence.assurance(now, (markedAt) => this.leases.lapsedAt(name, markedAt));
      if (by === undefined) continue;
      if (!cluster.settings.failover) fence.waitsFor = HELD;
      if (by === 'power-off' ? involvedWith(cluster, host).length === 0 : !cluster.settings.failover) continue;
      if (work.conclusions.length === MAX_CONCLUDED) continue;
      const settingsAt = cluster.root.position;
      work.conclusions.push([name, { type: 'ConcludeFence', host: host.id, epoch: host.epoch, by, settingsAt }]);
    }
    return work;
  }
}
