// Plays a trace through the real deciders and the real scheduler, on hosts that obey in no time.
import assert from 'node:assert';
import { profileOf, Scheduler } from '#libs/control';
import {
  Cluster,
  type Command,
  decide,
  DEFAULT_PROJECT,
  type HostProfile,
  PROTOCOL,
  record,
  type RunReport,
  type Strategy,
} from '#libs/domain';
import { RELEASE } from '../world/world';
import { Tally } from './tally';
import { type Arrival, endOf, momentsOf } from './trace';

export type Plan = Readonly<{
  hosts: number;
  cores: number;
  memoryMiB: number;
  placement: Strategy;
  untilSeconds?: number | undefined;
}>;

export type Capacity = Readonly<{
  instances: number;
  /** Those that never got a host. */
  unplaced: number;
  /** Those that got one, but not at once. */
  delayed: number;
  peakInstances: number;
  /** The most hosts that had an instance at one time. */
  peakHosts: number;
  coreSeconds: number;
  memoryMiBSeconds: number;
  seconds: number;
}>;

export function replayTrace(arrivals: readonly Arrival[], plan: Plan): Capacity {
  const { untilSeconds = endOf(arrivals) } = plan;
  const cluster = new InstantCluster(plan);
  const named = arrivals.map((arrival, index) => ({ ...arrival, name: `vm-${index + 1}` }));
  let instances = 0;
  for (const { seconds, ends, starts } of momentsOf(named, untilSeconds)) {
    cluster.now = seconds * 1000;
    for (const { name } of ends) cluster.destroy(name);
    for (const { name, cores, memoryMiB } of starts) cluster.create(name, cores, memoryMiB);
    cluster.schedule();
    instances += starts.length;
  }
  const { tally, placed, delayed } = cluster;
  const { coreMs, memoryMiBMs } = tally.usageUntil(untilSeconds * 1000);
  return {
    instances,
    unplaced: instances - placed,
    delayed,
    peakInstances: tally.peaks.instance,
    peakHosts: tally.peaks.host,
    coreSeconds: Number(coreMs / 1000n),
    memoryMiBSeconds: Number(memoryMiBMs / 1000n),
    seconds: untilSeconds,
  };
}

class InstantCluster {
  readonly tally = new Tally();
  now = 0;
  placed = 0;
  delayed = 0;
  private readonly cluster = new Cluster();
  private readonly profile: HostProfile;
  private readonly scheduler = new Scheduler(this.cluster);
  private ids = 0;

  constructor({ hosts, cores, memoryMiB, placement }: Plan) {
    const agent = { protocol: PROTOCOL, version: RELEASE, boot: '', seq: 0, runs: [] };
    this.profile = profileOf({ ...agent, cores, memoryMiB, drivers: ['sim'] });
    this.send({ type: 'OpenLog', release: RELEASE });
    // What is too large for a host is to count as unplaced, not to be refused.
    const limits = { maxCores: Number.MAX_SAFE_INTEGER, maxMemoryMiB: Number.MAX_SAFE_INTEGER };
    this.send({ type: 'Configure', settings: { placement, ...limits } });
    for (let n = 1; n <= hosts; n++) {
      this.send({ type: 'RegisterHost', name: `sim-${n}`, joinHash: '' });
      this.report(`sim-${n}`, []);
    }
  }

  create(name: string, cores: number, memoryMiB: number): void {
    const request = { name, driver: 'sim', cores, memoryMiB, nics: [] } as const;
    this.send({ type: 'CreateInstances', project: DEFAULT_PROJECT, request });
  }

  destroy(name: string): void {
    const run = this.cluster.instances.named(name, DEFAULT_PROJECT)[0]?.run;
    this.send({ type: 'DestroyInstance', project: DEFAULT_PROJECT, instance: name });
    if (run) this.report(run.host, [{ run: run.id, state: 'exited' }]);
  }

  schedule(): void {
    for (let plan = this.scheduler.plan(); plan.length > 0; plan = this.scheduler.plan()) {
      for (const placement of plan) {
        this.send(placement);
        const instance = this.cluster.instances.get(placement.instance);
        assert(instance?.run);
        this.report(placement.host, [{ run: instance.run.id, state: 'running' }]);
        this.placed += 1;
        if (instance.createdAt < this.now) this.delayed += 1;
      }
    }
  }

  private report(host: string, runs: readonly RunReport[]): void {
    const purged = this.cluster.hosts.named(host)[0]?.purge ?? [];
    this.send({ type: 'ReportHost', host, profile: this.profile, runs, purged });
  }

  private send(command: Command): void {
    const { cluster, now } = this;
    const decision = decide(cluster, command, { now, actor: 'admin', newId: this.newId, pastRuns: NO_RUNS });
    assert(decision.ok, decision.ok ? '' : decision.refusal.detail);
    const origin = { command: command.type, actor: 'admin', now };
    for (const event of record(cluster, decision.facts, origin, (change) => this.scheduler.notice(change)))
      this.tally.take(event);
  }

  private readonly newId = (): string => (this.ids += 1).toString(16).padStart(20, '0');
}

const NO_RUNS = new Map<string, ReadonlySet<string>>();
