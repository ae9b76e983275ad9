import { differences } from '../../basics/differences';
import { refuse, type Refused } from '../../basics/refusal';
import { accept, acceptOne, type Cluster, type Decision } from '../../cluster';
import { rootStream } from '../../entities/root/root';
import type { Prices, Settings } from '../../entities/root/settings';

/** A price that is left out stays as it is. */
export type Configure = Readonly<{ settings: Partial<Omit<Settings, 'prices'> & { prices: Partial<Prices> }> }>;
export type ClaimStorage = Readonly<{ id: string }>;

export function configure({ root, position }: Cluster, command: Configure): Decision {
  const stream = rootStream(root);
  const prices = { ...root.settings.prices, ...command.settings.prices };
  const settings = differences(root.settings, { ...command.settings, prices });
  if (!settings) return accept([], [stream]);
  const { leaseMs } = root.settings;
  const formerLease = { ms: Math.max(leaseMs, root.formerLease?.ms ?? 0), until: position + 1 };
  const data = (settings.leaseMs ?? leaseMs) < leaseMs ? { settings, formerLease } : { settings };
  return checkTimers(root.settings, settings) ?? acceptOne({ type: 'cluster.configured', stream, data });
}

function checkTimers(current: Settings, changes: Partial<Settings>): Refused | null {
  const { heartbeatMs, hostTimeoutMs, leaseMs } = { ...current, ...changes };
  const tooShort = (timer: keyof Settings, ms: number, least: string, danger: string): Refused => {
    const detail = `${timer} (${ms}) must be ${least} heartbeatMs (${heartbeatMs}), or ${danger}`;
    return refuse('invalid', detail, timer in changes ? timer : 'heartbeatMs');
  };
  if (hostTimeoutMs <= heartbeatMs)
    return tooShort('hostTimeoutMs', hostTimeoutMs, 'more than', 'live hosts would seem silent');
  if (leaseMs < 2 * heartbeatMs)
    return tooShort('leaseMs', leaseMs, 'at least twice', "one late answer would kill a live host's ha guests");
  return null;
}

/** The first claim stands, so a monitor with another folder can never write a mark where no host would read it. */
export function claimStorage({ root }: Cluster, { id }: ClaimStorage): Decision {
  const claimed = { type: 'cluster.storage-claimed', stream: rootStream(root), data: { storage: id } } as const;
  return accept(root.storage === null ? [claimed] : []);
}
