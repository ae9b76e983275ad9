// A guest whose kernel has panicked, or whose watchdog has fired, is held by QEMU. Its run then ends, and the control
// plane starts another. A host that hears no control plane cannot wait for that: it resets the guest where it is, and
// keeps count for later.
import type { DesiredState } from '#libs/control';
import { backOffMs, type Crash, CRASH_WORDS, STABLE_AFTER_MS } from '#libs/domain';
import type { RunFolder } from '../../../runs/run-folder';
import type { End, RunRecord } from '../../../runs/run-record';
import type { Monitor } from '../monitor';

/** How long a crashed guest waits for a sign of the control plane, which answers every heartbeat. */
const ORDERS_WAIT_MS = 10_000;

const CRASH_BY_QEMU_STATE: Readonly<Partial<Record<string, Crash>>> = {
  'guest-panicked': 'panic',
  watchdog: 'watchdog',
};

const endBy = (crash: Crash): End => ({ state: 'failed', reason: CRASH_WORDS[crash], booted: true, crash });

/** One that was on its way elsewhere may have left already. */
const mayBeReset = ({ preferences, boot, transfer, end }: RunRecord): boolean =>
  preferences?.autostart !== false && boot !== undefined && (!transfer || transfer.undone === true) && !end;

/** The record of one more boot after a crash. Times are the wall clock's, as several processes keep it. */
export function rebootsAfter(
  { reboots }: Pick<RunRecord, 'reboots'>,
  crash: Crash,
  nowMs: number,
): NonNullable<RunRecord['reboots']> {
  const inARow = reboots && nowMs - reboots.atMs < STABLE_AFTER_MS ? reboots.inARow + 1 : 1;
  return { crash, count: (reboots?.count ?? 0) + 1, inARow, atMs: nowMs };
}

/** A clock that was set back holds no guest down. */
export const isBackingOff = ({ reboots }: Pick<RunRecord, 'reboots'>, nowMs: number): boolean =>
  reboots !== undefined && nowMs >= reboots.atMs && nowMs - reboots.atMs < backOffMs(reboots.inARow);

/** For a host that is on its own. Gives how the run ends, if its guest has crashed and may not be reset. */
export async function resetIfCrashed(folder: RunFolder, monitor: Monitor, state: string): Promise<End | undefined> {
  const { record } = folder;
  // Whoever reset it died before the next step.
  if (state === 'prelaunch' && record.reboots) await monitor.call('cont');
  const crash = CRASH_BY_QEMU_STATE[state];
  if (!crash) return undefined;
  if (!mayBeReset(record)) return endBy(crash);
  if (isBackingOff(record, Date.now())) return undefined;
  // A full disk must not keep the guest down.
  await folder.update({ reboots: rebootsAfter(record, crash, Date.now()) }).catch(() => undefined);
  await monitor.call('system_reset');
  await monitor.call('cont');
  return undefined;
}

/** Chooses, for an agent, between ending a crashed guest's run and resetting the guest. */
export class CrashHandler {
  /** When the guest was first seen crashed, and whether the control plane has been heard since. */
  private waiting: { sinceMs: number; isHeard: boolean } | undefined;

  constructor(
    private readonly folder: RunFolder,
    private readonly monitor: Monitor,
  ) {}

  /** Whether QEMU is in a state that only `step` can lead out of. */
  holds(state: string): boolean {
    return state in CRASH_BY_QEMU_STATE || (state === 'prelaunch' && this.folder.record.reboots !== undefined);
  }

  /** Says whether a guest was waiting for that. */
  hearOrders(): boolean {
    if (this.waiting) this.waiting.isHeard = true;
    return this.waiting !== undefined;
  }

  async step(state: string, desired: DesiredState | undefined): Promise<End | undefined> {
    const crash = CRASH_BY_QEMU_STATE[state];
    if (crash) {
      const { sinceMs, isHeard } = (this.waiting ??= { sinceMs: performance.now(), isHeard: false });
      if (isHeard || desired?.want === 'shutdown' || !mayBeReset(this.folder.record)) return endBy(crash);
      if (performance.now() - sinceMs < ORDERS_WAIT_MS || isBackingOff(this.folder.record, Date.now()))
        return undefined;
      this.waiting = undefined;
    }
    return resetIfCrashed(this.folder, this.monitor, state);
  }
}
