// A host's drain takes members out of service too, and so shares their group's `maxUnavailable`.
import type { Reason } from '../../basics/reason';
import type { Cluster } from '../../cluster';
import { currentOf, type Group } from '../../entities/group/group';
import type { Instance } from '../../entities/instance/instance';
import { groupOf } from './find';
import { countOf, isHealthy, type Member, memberOf, rosterOf } from './roster';

/** `willPass` says that those which are out of service are on their way back. */
export type Objection = Readonly<{ reason: Reason; willPass: boolean }>;

type Count = Readonly<{ out: number; isMending: boolean }>;

/** Serves one look at the cluster. */
export class Disruptions {
  private readonly counts = new Map<Group, Count>();

  constructor(private readonly cluster: Cluster) {}

  /** A live migration costs a moment's pause, so a group that allows no outage still allows one at a time. */
  objectionTo(action: 'migrate' | 'stop', instance: Instance): Objection | null {
    const group = groupOf(this.cluster, instance);
    if (group?.goal !== 'kept' || !isHealthy(memberOf(group, instance))) return null;
    const { maxUnavailable } = currentOf(group).policy;
    const { out, isMending } = this.countIn(group);
    if (out < Math.max(maxUnavailable, action === 'migrate' ? 1 : 0)) return null;
    const reason = { code: 'max-unavailable', group: group.name, out: Math.max(out, 0), max: maxUnavailable } as const;
    return { reason, willPass: isMending };
  }

  private countIn(group: Group): Count {
    const known = this.counts.get(group);
    if (known) return known;
    const { staying, departing, target } = rosterOf(this.cluster, group);
    const out = target - countOf(staying, (member) => isHealthy(member) && member.instance.state === 'running');
    const isOnItsWayBack = ({ condition, instance: { state } }: Member): boolean =>
      condition === 'coming' || state === 'migrating' || state === 'stopping';
    const isMending = departing.length > 0 || staying.some(isOnItsWayBack);
    this.counts.set(group, { out, isMending });
    return { out, isMending };
  }
}
