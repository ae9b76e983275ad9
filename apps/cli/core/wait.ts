// What the verbs share that wait for a group, a service or a drain.
import { setTimeout as sleep } from 'node:timers/promises';
import { flag, option } from './input/inputs';
import { parseDuration } from './input/values';

export type WaitOptions = Readonly<{ noWait?: boolean; timeoutMs: number | undefined }>;

export const WAIT_INPUTS = {
  noWait: flag('--no-wait', 'Return as soon as the cluster has accepted it'),
  timeoutMs: option('--timeout <seconds>', 'Wait this long at most', parseDuration('s')),
};

export const POLL_PAUSE_MS = 250;

/** The pause between two looks. It ends early at `deadline`, which is on the clock of `performance.now`. */
export const pauseBetweenPolls = (deadline: number): Promise<void> =>
  sleep(Math.min(POLL_PAUSE_MS, Math.max(0, deadline - performance.now())));
