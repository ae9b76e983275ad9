import type { Platform, Service } from '#libs/bus';
import { runUntilStopped } from '#libs/runtime';
import { relayEvents } from './relay';
import { keepUsage } from './usage';

/** Each runs until it is told to stop, and any number of sinks may run it at once. */
const JOBS: readonly ((platform: Platform, stopped: AbortSignal) => Promise<void>)[] = [keepUsage, relayEvents];

export function startAccountingSink(platform: Platform): Service {
  return runUntilStopped(async (stopped) => {
    if (await platform.begun(stopped)) await Promise.all(JOBS.map((job) => job(platform, stopped)));
  });
}
