import type { Command } from '#libs/domain';
import type { World } from '../world/world';

/** From the shortest that the heartbeat allows. */
export const LEASES_MS = [4000, 6000, 12_000, 20_000];

export function maintainHost({ random, log }: World): Command {
  const hosts = [...log.truth.hosts.values()];
  const cordoned = hosts.find((host) => host.cordoned);
  return cordoned && random.chance(0.8)
    ? { type: 'UncordonHost', host: cordoned.name }
    : { type: 'DrainHost', host: random.pick(hosts).name, stop: random.chance(0.3) };
}

export function changeSettings({ random, log }: World): Command {
  const { failover } = log.truth.settings;
  const settings = !failover || random.chance(0.2) ? { failover: !failover } : { leaseMs: random.pick(LEASES_MS) };
  return { type: 'Configure', settings };
}
