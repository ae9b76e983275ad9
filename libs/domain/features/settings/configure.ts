import { differences } from '../../basics/differences';
import { streamOf } from '../../basics/entity';
import { refuse, type Refused } from '../../basics/refusal';
import type { Cluster } from '../../cluster/cluster';
import { accept, type Decision } from '../../cluster/decision';
import type { Prices, Settings } from '../../entities/root/settings';

/** A price that is left out stays as it is. */
export type Configure = Readonly<{ settings: Partial<Omit<Settings, 'prices'> & { prices: Partial<Prices> }> }>;
export type ClaimStorage = Readonly<{ id: string }>;

export function configure({ root, position }: Cluster, command: Configure): Decision {
  const stream = streamOf('cluster', root.id);
  const prices = { ...root.settings.prices, ...command.settings.prices };
  const settings = differences(root.settings, { ...command.settings, prices });
  if (!settings) return accept([], [stream]);
  const { leaseMs } = root.settings;
  const formerLease = { ms: Math.max(leaseMs, root.formerLease?.ms ?? 0), until: position + 1 };
  const data = (settings.leaseMs ?? leaseMs) < leaseMs ? { settings, formerLease } : { settings };
  return checkTimers(root.settings, settings) ?? accept([{ type: 'cluster.configured', stream, data }], [stream]);
}

function checkTimers(current: Settings, changes: Partial<Settings>): Refused | null {
  const { heartbeatMs, hostTimeoutMs, leaseMs } = { ...current, ...changes };
  const blame = (timer: keyof Settings): string => (timer in changes ? timer : 'heartbeatMs');
  if (hostTimeoutMs <= heartbeatMs) {
    return refuse(
      'invalid',
      `hostTimeoutMs (${hostTimeoutMs}) must be more than heartbeatMs (${heartbeatMs}), or live hosts would seem silent`,
      blame('hostTimeoutMs'),
    );
  }
  if (leaseMs < 2 * heartbeatMs) {
    return refuse(
      'invalid',
      `leaseMs (${leaseMs}) must be at least twice heartbeatMs (${heartbeatMs}), or one late answer would kill a live host's ha guests`,
      blame('leaseMs'),
    );
  }
  return null;
}

/** The first claim stands, so a monitor with another folder can never write a mark where no host would read it. */
export const claimStorage = ({ root }: Cluster, { id }: ClaimStorage): Decision =>
  accept(
    root.storage === null
      ? [{ type: 'cluster.storage-claimed', stream: streamOf('cluster', root.id), data: { storage: id } }]
      : [],
  );
