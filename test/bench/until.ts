import { setTimeout as sleep } from 'node:timers/promises';
import { Failure } from '#libs/runtime';

const LIMIT_MS = 300_000;

/** Gives the time at which it was found to be so. */
export async function until(what: string, isSo: () => Promise<boolean>, periodMs = 100): Promise<number> {
  const deadlineMs = performance.now() + LIMIT_MS;
  while (!(await isSo())) {
    if (performance.now() > deadlineMs) throw new Failure(`Waited ${LIMIT_MS / 1000} s in vain for ${what}.`);
    await sleep(periodMs);
  }
  return performance.now();
}
