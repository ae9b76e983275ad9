import type { Dropped, FenceOutcome, FenceStep } from '#libs/control';
import type { Change } from '#libs/domain';
import type { Counter, Metrics } from '#libs/metrics';
import type { Fencer } from './fencer';

const CAUSES: readonly Dropped[] = ['malformed', 'unregistered'];
const STEPS: readonly FenceStep['do'][] = ['read-pulse', 'mark', 'power-off'];

export class MonitorMetrics {
  private readonly heartbeats: Counter;
  private readonly dropped: Counter;
  private readonly fences: Counter;
  private readonly faults: Counter;

  constructor(metrics: Metrics, fencer: Pick<Fencer, 'storageFault'>) {
    const [causes, steps] = [CAUSES.map((cause) => [cause]), STEPS.map((step) => [step])];
    this.heartbeats = metrics.counter('drover_monitor_heartbeats_total', 'Heartbeats that came');
    this.dropped = metrics.counter('drover_monitor_dropped_total', 'Of those, the dropped', ['cause'], causes);
    this.fences = metrics.counter('drover_monitor_fences_total', 'Hosts that it saw fenced, by whomever');
    this.faults = metrics.counter('drover_monitor_fence_faults_total', 'Failed steps of fences', ['step'], steps);
    metrics.gauge('drover_monitor_can_fence', '1 if it can use the shared folder', () => fencer.storageFault === null);
  }

  heard(cause: Dropped | undefined): void {
    this.heartbeats.inc();
    if (cause) this.dropped.inc({ cause });
  }

  notice({ kind, before, after }: Change): void {
    if (kind === 'host' && after.liveness === 'fenced' && before?.liveness !== 'fenced') this.fences.inc();
  }

  stepEnded({ do: step }: FenceStep, { fault }: FenceOutcome): void {
    if (fault !== undefined) this.faults.inc({ step });
  }
}
