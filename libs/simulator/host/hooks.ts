// Hooks as a guest has them: a mark on its disk for each, and a process that lasts as long as its memory.
import type { HookOrder, HookOutcome } from '#libs/control';
import type { HookContext, HookEffects } from '#libs/domain';
import { SECRET } from '../workload/charms';
import type { Clock } from '../world/clock';
import type { Random } from '../world/random';
import type { Guest } from './guest';

/** The mark. It has no `outcome` while the process runs, nor if that was cut off. */
export type HookRun = {
  readonly order: HookOrder;
  readonly context: HookContext;
  readonly instance: string;
  readonly memory: object;
  readonly endsAt: number;
  outcome?: HookOutcome;
};

export type HookObservation = Readonly<{ kind: 'hook-began' | 'hook-ended'; run: HookRun }>;

/** What hooks need of the world. */
type HookWorld = Readonly<{
  clock: Clock;
  random: Random;
  outages: number;
  guests: readonly Guest[];
  tell(observation: HookObservation): void;
}>;

const LONG_HOOK_MS = 8000;

export class GuestHooks {
  private readonly marks = new Map<string, HookRun>();

  constructor(private readonly world: HookWorld) {}

  markOf({ run }: Guest, hook: string): HookRun | undefined {
    return this.marks.get(`${run.instance} ${hook}`);
  }

  begin(guest: Guest, order: HookOrder, context: HookContext): HookRun {
    const { world } = this;
    const { clock, random } = world;
    const ms = random.chance(0.03) ? LONG_HOOK_MS : random.duration(1, 500);
    const run = { order, context, instance: guest.run.instance, memory: guest.memory, endsAt: clock.now + ms };
    this.marks.set(`${run.instance} ${order.hook}`, run);
    world.tell({ kind: 'hook-began', run });
    // It needs no agent to end. In a guest that is on the move just then, it ends when it is next looked at.
    clock.after(ms, () => {
      if (world.guests.some(({ executes, memory }) => executes && memory === run.memory)) this.end(run);
    });
    return run;
  }

  /** What a look into a guest that executes finds. */
  outcomeIn(guest: Guest, run: HookRun): HookOutcome | undefined {
    if (guest.memory !== run.memory)
      return run.outcome ?? { hook: run.order.hook, error: 'it was cut off', output: null };
    if (run.endsAt <= this.world.clock.now) this.end(run);
    return run.outcome;
  }

  /** One that fails reports what it set too, which must not count. */
  private end(run: HookRun): void {
    if (run.outcome) return;
    const { random, outages } = this.world;
    const error = random.chance(outages / 2) ? 'it exited with 1' : null;
    run.outcome = { hook: run.order.hook, error, output: null, effects: this.effectsOf(run) };
    this.world.tell({ kind: 'hook-ended', run });
  }

  /** A change wakes every counterpart, so `changed` must seldom make another if they are ever to rest. */
  private effectsOf({ context, order }: HookRun): HookOutcome['effects'] & HookEffects {
    const { random } = this.world;
    const settings = context.relations
      .filter(() => random.chance(context.hook.endsWith('-relation-changed') ? 0.04 : 0.25))
      .map(({ id }) => ({
        relation: id,
        key: random.pick(['a', 'b']),
        value: random.chance(0.2) ? '' : `${SECRET}${order.hook}`,
      }));
    const port = random.between(80, 83);
    return { settings, ...(random.chance(0.15) && { ports: [{ from: port, to: port, protocol: 'tcp' }] }) };
  }
}
