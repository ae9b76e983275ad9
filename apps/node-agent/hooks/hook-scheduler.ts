// Keeps an errand going for each guest that has a hook to run, while that guest executes.
import type { GuestStatus, HookOrder, HookOutcome } from '#libs/control';
import { endsRun } from '#libs/domain';
import { messageOf } from '#libs/runtime';
import type { ErrandParts } from './hook-runner';
import { Series } from './series';
import { packToolbox, type Toolbox } from './tools-archive';

/** Sees a hook to its end. `order` gives the newest order for it. Rejects once it is aborted. */
export type RunHook = (run: string, order: () => HookOrder, signal: AbortSignal) => Promise<HookOutcome>;

/** Long enough for an emulated guest to boot and install its agent from user data. */
const PATIENCE_MS = 600_000;

export function hooksInGuests(parts: Omit<ErrandParts, 'toolbox' | 'patienceMs'>, patienceMs = PATIENCE_MS): RunHook {
  let toolbox: Toolbox | undefined;
  return async (run, order, signal) => {
    toolbox ??= await packToolbox();
    return new Series(run, order, { ...parts, toolbox, patienceMs }, signal).outcome();
  };
}

/** For a host with no guests to run them in. */
export const pretendHooks: RunHook = (_run, order) => {
  const { hook, more } = order();
  return Promise.resolve({ hook, error: null, output: null, earlier: more ? { count: more, outputs: [] } : undefined });
};

type Duty = { order: HookOrder; attempt?: AbortController };

export class Hooks {
  private readonly running = new Set<string>();
  private readonly duties = new Map<string, Duty>();

  constructor(
    private readonly runHook: RunHook,
    private readonly ended: (run: string, outcome: HookOutcome) => void,
  ) {}

  attend(run: string, order: HookOrder | null): void {
    const duty = this.duties.get(run);
    if (order && duty?.order.hook === order.hook) return void (duty.order = order);
    duty?.attempt?.abort();
    if (order) this.duties.set(run, { order });
    else this.duties.delete(run);
    this.review(run);
  }

  /** The silence of a guest that is paused, or has yet to arrive, says nothing about it. */
  update(run: string, status: GuestStatus): void {
    if (status.state === 'running') this.running.add(run);
    else this.running.delete(run);
    if (endsRun(status)) this.attend(run, null);
    else this.review(run);
  }

  stop(): void {
    this.running.clear();
    for (const run of this.duties.keys()) this.attend(run, null);
  }

  private review(run: string): void {
    const duty = this.duties.get(run);
    if (!duty) return;
    if (!this.running.has(run)) {
      duty.attempt?.abort();
      duty.attempt = undefined;
    } else if (!duty.attempt) {
      duty.attempt = new AbortController();
      void this.see(run, duty, duty.attempt.signal);
    }
  }

  private async see(run: string, duty: Duty, signal: AbortSignal): Promise<void> {
    const outcome = await this.runHook(run, () => duty.order, signal).catch((error: unknown) => ({
      hook: duty.order.hook,
      error: `its host could not run it: ${messageOf(error)}`.slice(0, 300),
      output: null,
    }));
    if (signal.aborted) return;
    this.duties.delete(run);
    this.ended(run, outcome);
  }
}
