import type { Agent } from '#libs/control';
import type { Care } from '#libs/domain';
import { isBadBuild } from '../workload/builds';
import type { Self } from '../world/world';
import type { Machine } from './machine';

/** Runs the checks and drains of one agent's guests, and ends with that agent. */
export class SimulatedAttendant {
  /** Replacing one disowns its checks. */
  private readonly watches = new Map<string, object>();

  constructor(
    private readonly self: Self,
    private readonly machine: Machine,
    private readonly agent: Agent,
    private readonly report: () => void,
  ) {}

  watch(run: string, care: Care | null): void {
    const watch = {};
    this.watches.set(run, watch);
    if (!care) return;
    const check = (): void => {
      if (this.watches.get(run) !== watch || !this.machine.guests.get(run)?.isLive) return;
      this.check(run, care);
      this.self.after(care.intervalMs / this.machine.clockRate, check);
    };
    this.self.after(1, check);
  }

  drain(run: string, attempt: string): void {
    const { machine } = this;
    const inThisLife = this.self.bind();
    machine.later(() => {
      const guest = machine.guests.get(run);
      const isDone = guest?.executes && !machine.isFaulty();
      if (isDone) machine.world.tell({ kind: 'drained', guest });
      inThisLife(() => {
        this.agent.drained(run, { attempt, error: isDone ? null : 'it exited with 1' });
        this.report();
      });
    });
  }

  private check(run: string, { id }: Care): void {
    const { world, guests, now } = this.machine;
    const guest = guests.get(run);
    if (guest?.status.state !== 'running') return;
    const fails =
      guest.illUntil > world.clock.now || isBadBuild(world.log.truth.instances.get(guest.run.instance)?.spec);
    if (fails) world.tell({ kind: 'failed-check', guest });
    this.agent.checked(run, id, fails ? 'the port is closed' : null, now);
    this.report();
  }
}
