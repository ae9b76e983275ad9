import type { Agent, HookOrder } from '#libs/control';
import { type HealthPolicy, hookContextOf, hostsOf } from '#libs/domain';
import { isBadBuild } from '../workload/builds';
import type { ProcessTimers, World } from '../world/world';
import type { Guest } from './guest';
import type { HookRun } from './hooks';
import type { Machine } from './machine';

const HOOK_POLL_MS = 250;

/** Runs the checks, drains and hooks of one agent's guests, and ends with that agent. */
export class SimulatedHealthChecker {
  /** Replacing one disowns its checks. */
  private readonly watches = new Map<string, object>();
  private readonly hooks = new Map<string, HookOrder | null>();

  constructor(
    private readonly self: ProcessTimers,
    private readonly world: World,
    private readonly machine: Machine,
    private readonly agent: Agent,
    private readonly report: () => void,
  ) {}

  watch(run: string, policy: HealthPolicy | null): void {
    const watch = {};
    this.watches.set(run, watch);
    if (!policy) return;
    const check = (): void => {
      if (this.watches.get(run) !== watch || !this.machine.guests.get(run)?.isLive) return;
      this.check(run, policy);
      this.self.after(policy.intervalMs / this.machine.clockRate, check);
    };
    this.self.after(1, check);
  }

  drain(run: string, attempt: string): void {
    const { machine } = this;
    const inThisLife = this.self.bind();
    machine.later(() => {
      const guest = machine.guests.get(run);
      const isDone = guest?.executes && !machine.isFaulty();
      if (isDone) this.world.tell({ kind: 'drained', guest });
      inThisLife(() => {
        this.agent.drained(run, { attempt, error: isDone ? null : 'it exited with 1' });
        this.report();
      });
    });
  }

  followHook(run: string, order: HookOrder | null): void {
    const { world, machine } = this;
    this.hooks.set(run, order);
    if (!order) return;
    const look = (): void => {
      const guest = machine.guests.get(run);
      if (this.hooks.get(run) !== order || !guest?.isLive) return;
      const mark = guest.executes ? (world.hooks.markOf(guest, order.hook) ?? this.begin(guest, order)) : undefined;
      const outcome = mark && world.hooks.outcomeIn(guest, mark);
      if (!outcome) return this.self.after(world.random.duration(10, HOOK_POLL_MS), look);
      this.agent.hookEnded(run, outcome);
      this.report();
    };
    this.self.after(1, look);
  }

  /** The gateway gives a context only for a hook that is still due in a guest of this host. */
  private begin(guest: Guest, order: HookOrder): HookRun | undefined {
    const { world, machine } = this;
    const { truth } = world.log;
    const unit = truth.units.get(order.unit);
    const instance = truth.instances.get(unit?.instance ?? '');
    if (unit?.hook?.id !== order.hook || !instance || !hostsOf(instance).includes(machine.name)) return undefined;
    return machine.isFaulty() ? undefined : world.hooks.begin(guest, order, hookContextOf(truth, unit, unit.hook.duty));
  }

  private check(run: string, { id }: HealthPolicy): void {
    const { world, machine } = this;
    const guest = machine.guests.get(run);
    if (guest?.status.state !== 'running') return;
    const fails =
      guest.illUntil > world.clock.now || isBadBuild(world.log.truth.instances.get(guest.run.instance)?.spec);
    if (fails) world.tell({ kind: 'failed-check', guest });
    this.agent.checked(run, id, fails ? 'the port is closed' : null, machine.now);
    this.report();
  }
}
