// What the verbs share that wait for a group, a service or a drain.
import { setTimeout as sleep } from 'node:timers/promises';
import { flag, option } from './input/inputs';
import { parseDuration } from './input/values';

export type WaitOptions = Readonly<{ noWait?: boolean; timeoutMs: number | undefined }>;

export const WAIT_INPUTS = {
  noWait: flag('--no-wait', 'Do not wait for the work to finish'),
  timeoutMs: option('--timeout <seconds>', 'Stop waiting after this long, such as 90 or 10m', parseDuration('s')),
};

export const POLL_PAUSE_MS = 250;

/** The pause between two looks. It ends early at `deadline`, which is on the clock of `performance.now`. */
export const pauseBetweenPolls = (deadline: number): Promise<void> =>
  sleep(Math.min(POLL_PAUSE_MS, Math.max(0, deadline - performance.now())));
