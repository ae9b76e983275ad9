import type { Command } from '#libs/domain';
import type { World } from '../world/world';

/** From the shortest that the heartbeat allows. */
export const LEASES_MS = [4000, 6000, 12_000, 20_000];

export function tendHost({ dice, log }: World): Command {
  const hosts = [...log.truth.hosts.values()];
  const cordoned = hosts.find((host) => host.cordoned);
  return cordoned && dice.chance(0.8)
    ? { type: 'UncordonHost', host: cordoned.name }
    : { type: 'DrainHost', host: dice.pick(hosts).name, stop: dice.chance(0.3) };
}

export function changeSettings({ dice, log }: World): Command {
  const { failover } = log.truth.settings;
  const settings = !failover || dice.chance(0.2) ? { failover: !failover } : { leaseMs: dice.pick(LEASES_MS) };
  return { type: 'Configure', settings };
}
