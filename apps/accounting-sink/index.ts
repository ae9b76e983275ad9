import type { Platform, Service } from '#libs/bus';
import { relayEvents } from './relay';
import { keepUsage } from './usage';

/** Each runs until it is told to stop, and any number of sinks may run it at once. */
const JOBS: readonly ((platform: Platform, stopped: AbortSignal) => Promise<void>)[] = [keepUsage, relayEvents];

export function startAccountingSink(platform: Platform): Service {
  const stopping = new AbortController();
  const running = platform
    .begun(stopping.signal)
    .then((begun) => Promise.all(begun ? JOBS.map((job) => job(platform, stopping.signal)) : []));
  return {
    stop: async () => {
      stopping.abort();
      await running;
    },
  };
}
