import { Inject, Injectable, Module, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { LIVENESS_PERIOD_MS, type Proposer } from '#libs/control';
import type { Cluster, Command } from '#libs/domain';
import type { Counter, Histogram } from '#libs/metrics';
import { pause } from '#libs/runtime';
import { listen, natsTransport, provide } from './nest';
import { Platform, type Service } from './platform';
import { SUBJECTS } from './subjects';

export type ProposerRole = Readonly<{
  name: string;
  create: (cluster: Cluster) => Proposer;
  /** How long it rests after finding nothing to do, however much changes meanwhile. */
  restMs: number;
}>;

const ROLE = Symbol('ProposerRole');

@Injectable()
class ProposerLoop implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly stopping = new AbortController();
  private wake: () => void = () => undefined;
  private readonly proposals: Counter;
  private readonly planSeconds: Histogram;

  constructor(
    private readonly platform: Platform,
    @Inject(ROLE) private readonly role: ProposerRole,
  ) {
    const { metrics } = platform;
    const outcomes = [['done'], ['refused'], ['unknown']];
    this.proposals = metrics.counter(`drover_${role.name}_proposals_total`, 'Commands proposed', ['outcome'], outcomes);
    this.planSeconds = metrics.histogram(`drover_${role.name}_plan_seconds`, 'How long a plan took to make');
  }

  onApplicationBootstrap(): void {
    void this.run(this.stopping.signal);
  }

  onModuleDestroy(): void {
    this.stopping.abort();
    this.wake();
  }

  private async run(stopped: AbortSignal): Promise<void> {
    const { platform, role } = this;
    if (!(await platform.begun(stopped))) return;
    const proposer = role.create(platform.replica.cluster);
    const unsubscribe = platform.replica.onChanges((changes) => {
      for (const change of changes) proposer.notice(change);
      this.wake();
    });
    const announce = (): void => platform.bus.emit(SUBJECTS.presence, { service: role.name });
    const announcing = setInterval(announce, LIVENESS_PERIOD_MS).unref();
    announce();
    while (!stopped.aborted) {
      const steadyMs = performance.now();
      const plan = proposer.plan({ steadyMs, wallMs: platform.now() });
      this.planSeconds.observe((performance.now() - steadyMs) / 1000);
      if (plan.length > 0) await this.propose(plan, stopped);
      else await Promise.all([this.changeOr(proposer.wakeAt), role.restMs > 0 && pause(role.restMs, stopped)]);
    }
    clearInterval(announcing);
    unsubscribe();
  }

  private async propose(plan: readonly Command[], stopped: AbortSignal): Promise<void> {
    for (const { outcome } of await this.platform.propose(this.role.name, plan, stopped))
      this.proposals.inc({ outcome });
  }

  private async changeOr(wakeAt = Infinity): Promise<void> {
    const changed = new Promise<void>((resolve) => (this.wake = resolve));
    const timer = wakeAt < Infinity ? setTimeout(this.wake, Math.max(0, wakeAt - performance.now())) : undefined;
    await changed;
    clearTimeout(timer);
  }
}

@Module({ providers: [ProposerLoop] })
class ProposerModule {}

/** A microservice with no patterns of its own: it hears the log through the replica, and answers with commands. */
export async function startProposer(platform: Platform, role: ProposerRole): Promise<Service> {
  const module = { module: ProposerModule, providers: [provide(platform), { provide: ROLE, useValue: role }] };
  const service = await listen(module, natsTransport(platform.nats, role.name), platform.logger);
  return { stop: () => service.close() };
}
