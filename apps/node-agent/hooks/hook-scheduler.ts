// Keeps a `HookRunner` going for each guest that has a hook to run, while that guest executes.
import type { GuestStatus, HookOrder, HookOutcome } from '#libs/control';
import { endsRun } from '#libs/domain';
import { messageOf } from '#libs/runtime';
import type { HookRunnerParts } from './hook-runner';
import { Series } from './series';
import { packTools, type ToolsArchive } from './tools-archive';

/** Sees a hook to its end. `order` gives the newest order for it. Rejects once it is aborted. */
export type RunHook = (run: string, order: () => HookOrder, signal: AbortSignal) => Promise<HookOutcome>;

/** Long enough for an emulated guest to boot and install its agent from user data. */
const MAX_SILENCE_MS = 600_000;

export function hooksInGuests(
  parts: Omit<HookRunnerParts, 'tools' | 'maxSilenceMs'>,
  maxSilenceMs = MAX_SILENCE_MS,
): RunHook {
  let tools: ToolsArchive | undefined;
  return async (run, order, signal) => {
    tools ??= await packTools();
    return new Series(run, order, { ...parts, tools, maxSilenceMs }, signal).outcome();
  };
}

/** For a host with no guests to run them in. */
export const pretendHooks: RunHook = (_run, order) => {
  const { hook, more } = order();
  return Promise.resolve({ hook, error: null, output: null, earlier: more ? { count: more, outputs: [] } : undefined });
};

type Pending = { order: HookOrder; attempt?: AbortController };

export class HookScheduler {
  private readonly running = new Set<string>();
  private readonly pendingByRun = new Map<string, Pending>();

  constructor(
    private readonly runHook: RunHook,
    private readonly ended: (run: string, outcome: HookOutcome) => void,
  ) {}

  setHook(run: string, order: HookOrder | null): void {
    const pending = this.pendingByRun.get(run);
    if (order && pending?.order.hook === order.hook) return void (pending.order = order);
    pending?.attempt?.abort();
    if (order) this.pendingByRun.set(run, { order });
    else this.pendingByRun.delete(run);
    this.startOrPause(run);
  }

  /** The silence of a guest that is paused, or has yet to arrive, says nothing about it. */
  update(run: string, status: GuestStatus): void {
    if (status.state === 'running') this.running.add(run);
    else this.running.delete(run);
    if (endsRun(status)) this.setHook(run, null);
    else this.startOrPause(run);
  }

  stop(): void {
    this.running.clear();
    for (const run of this.pendingByRun.keys()) this.setHook(run, null);
  }

  private startOrPause(run: string): void {
    const pending = this.pendingByRun.get(run);
    if (!pending) return;
    if (!this.running.has(run)) {
      pending.attempt?.abort();
      pending.attempt = undefined;
    } else if (!pending.attempt) {
      pending.attempt = new AbortController();
      void this.runToEnd(run, pending, pending.attempt.signal);
    }
  }

  private async runToEnd(run: string, pending: Pending, signal: AbortSignal): Promise<void> {
    const outcome = await this.runHook(run, () => pending.order, signal).catch((error: unknown) => ({
      hook: pending.order.hook,
      error: `its host could not run it: ${messageOf(error)}`.slice(0, 300),
      output: null,
    }));
    if (signal.aborted) return;
    this.pendingByRun.delete(run);
    this.ended(run, outcome);
  }
}
