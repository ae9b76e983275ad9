import assert from 'node:assert';
import {
  type Command,
  groupOf,
  type GroupSpec,
  healthPolicyOf,
  type Instance,
  isConverged,
  isRefused,
  prepareCommit,
  reasonFields,
  reasonOf,
  rosterOf,
  type RunReport,
} from '#libs/domain';
import { ENDPOINT, Replica, World } from '#libs/domain/world.testing';
import { Scheduler } from '../../scheduler/scheduler';
import { Orchestrator } from '../orchestrator';

/**
 * The real orchestrator and scheduler, and hosts that obey at once. A guest behaves as its label `acts` says: `sick`
 * is unhealthy, `slow` never gets past `starting`, `dud` cannot start, and `clingy` fails its drain.
 */
export class GroupHarness extends World {
  /** Names of guests whose checks fail for good. */
  readonly sick = new Set<string>();
  /** Called after every command of the services and the hosts. */
  onStep: () => void = () => undefined;
  migrationsFinish = true;
  drainsFinish = true;
  private steadyMs = 0;
  private replica!: Replica;
  private proposers!: [Orchestrator, Scheduler];

  constructor(hosts = 3, cores = 16) {
    super();
    const features = ['shared-storage', 'fencing', 'migration'];
    for (let n = 1; n <= hosts; n++) this.addHost(`h${n}`, { cores, features });
    this.restartServices();
  }

  restartServices() {
    this.replica = new Replica(this);
    this.proposers = [new Orchestrator(this.replica.cluster), new Scheduler(this.replica.cluster)];
  }

  get group() {
    return this.cluster.groups.named('web', 'default')[0]!;
  }

  get members(): Instance[] {
    return [...this.cluster.instances.membersOf({ project: 'default', name: 'web' })];
  }

  get names() {
    return this.members.map(({ spec }) => spec.name).sort();
  }

  get standing() {
    const roster = rosterOf(this.cluster, this.group);
    return isConverged(this.group, roster)
      ? 'converged'
      : reasonFields(reasonOf(this.cluster, this.group, roster)).reason;
  }

  pretend(spec: GroupSpec) {
    const commit = prepareCommit(this.cluster, { project: 'default', group: 'web', spec }, this.context);
    return isRefused(commit) ? commit.refusal : commit.plan;
  }

  tell(type: Command['type'], body: object = {}) {
    return this.send({ type, project: 'default', group: 'web', ...body } as Command);
  }

  /** Commits, and lets all happen that takes no time. */
  apply(spec: GroupSpec) {
    this.must({ type: 'CommitGroup', project: 'default', group: 'web', spec });
    this.settle();
  }

  typesSince(position: number, pattern: RegExp) {
    return this.log.slice(position).flatMap(({ type }) => (pattern.test(type) ? type : []));
  }

  pass(seconds: number) {
    const until = this.steadyMs + seconds * 1000;
    for (this.settle(); this.steadyMs < until; this.settle()) {
      const next = Math.min(until, this.proposers[0].wakeAt, this.steadyMs + 1000);
      this.now += next - this.steadyMs;
      this.steadyMs = next;
      for (const { state, deadline, spec } of this.cluster.instances.values())
        if (state === 'pending' && deadline) this.expire(spec.name);
    }
  }

  settle() {
    for (let rounds = 0, position = -1; position !== this.cluster.position; rounds++) {
      assert(rounds < 1000, 'it never comes to rest');
      position = this.cluster.position;
      for (const proposer of this.proposers) {
        for (const change of this.replica.catchUp()) this.proposers.forEach((each) => each.notice(change));
        const before = this.cluster.position;
        const plan = proposer.plan({ steadyMs: this.steadyMs, wallMs: this.now });
        for (const command of plan) this.step(command);
        assert(plan.length === 0 || this.cluster.position > before, 'a plan changed nothing');
      }
      for (const { name, liveness, profile } of this.cluster.hosts.values()) {
        if (liveness !== 'up') continue;
        this.step({ type: 'ReportHost', host: name, profile: profile!, runs: this.reportsOf(name), purged: [] });
      }
    }
  }

  private step(command: Command) {
    this.must(command);
    this.onStep();
  }

  private reportsOf(host: string): RunReport[] {
    const { instances, visitors } = this.cluster.instances.on(host);
    const visiting = [...visitors].map(([run, { migration }]): RunReport =>
      migration?.target.id === run
        ? { run, state: 'starting', listening: ENDPOINT, received: true }
        : { run, state: 'exited' },
    );
    return [...[...instances.values()].map((instance) => this.reportOf(instance)), ...visiting];
  }

  protected reportOf(instance: Instance): RunReport {
    const { id: run, want, draining } = instance.run!;
    const { spec, migration } = instance;
    const acts = this.sick.has(spec.name) ? 'sick' : spec.labels.acts;
    if (want === 'shutdown' || want === 'gone') return { run, state: 'exited' };
    if (acts === 'dud') return { run, state: 'failed', reason: 'no kernel' };
    const care = healthPolicyOf(groupOf(this.cluster, instance), instance);
    const state = acts === 'sick' ? 'unhealthy' : acts === 'slow' ? 'starting' : 'healthy';
    const isSent = migration?.phase === 'sending' && this.migrationsFinish;
    return {
      run,
      state: want,
      health: care?.checks.length
        ? { care: care.id, state, reason: state === 'healthy' ? null : 'HTTP 500' }
        : undefined,
      drained:
        draining && this.drainsFinish
          ? { attempt: draining.attempt, error: acts === 'clingy' ? 'it exited 1' : null }
          : undefined,
      transfer: isSent ? { attempt: migration.target.id, state: 'sent' } : undefined,
    };
  }
}

/** A checked group of three, whose members have the label `v`, and perhaps `acts`. Another of either replaces them. */
export function specOf(v: string, more: Partial<GroupSpec> & { acts?: string } = {}): GroupSpec {
  const { acts, template, ...rest } = more;
  const labels = { v, ...(acts && { acts }) };
  return {
    ...(more.logicalIds ? {} : { size: 3 }),
    health: { http: {} },
    template: { driver: 'sim', labels, hints: labels, ...template },
    ...rest,
  };
}
