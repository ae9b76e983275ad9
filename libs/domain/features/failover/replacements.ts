// What their groups would do about the members that no failover is owed to.
import type { Reason, WhyNotReplaced } from '../../basics/reason';
import type { Cluster } from '../../cluster/cluster';
import type { Group } from '../../entities/group/group';
import type { Host } from '../../entities/host/host';
import { UNPLACED } from '../../entities/instance/events';
import type { Instance } from '../../entities/instance/instance';
import { groupOf } from '../groups/find';
import { hasGivenUpRepairs } from '../groups/status';
import { demandOf } from '../placement/demand';
import { type Evacuee, evacueesOf, relocateFrom } from './relocation';

/** `replacedBy` is the group that would make a new member in its place, with no help. */
export type Unprotected = Readonly<{ instance: Instance; reason: Reason; replacedBy: string | null }>;

function whyKept(group: Group, { spec, member }: Instance): WhyNotReplaced | null {
  if (group.goal !== 'kept') return 'destroying';
  if (spec.protected) return 'protected';
  if (hasGivenUpRepairs(group)) return 'given-up';
  return member?.logicalId ? 'logical-id' : null;
}

/** New members get the room that the failover leaves. */
export function withReplacements(
  cluster: Cluster,
  hosts: readonly Host[],
  evacuees: readonly Evacuee[],
  guests: readonly Unprotected[],
): Unprotected[] {
  const members = guests.flatMap(({ instance }) => {
    const group = groupOf(cluster, instance);
    return group && whyKept(group, instance) === null ? instance : [];
  });
  const isReplaced = new Set(members);
  const recruits = evacueesOf(cluster, hosts, (instance) => isReplaced.has(instance)).map((each) => ({
    ...each,
    priority: Number.MIN_SAFE_INTEGER,
    demand: demandOf(cluster, { ...each.instance, ...UNPLACED }),
  }));
  const plan = recruits.length > 0 ? relocateFrom(cluster, hosts, [...evacuees, ...recruits]) : [];
  const obstacles = new Map(plan.map((each) => [each.movable.instance, each.to === null ? each.reason : null]));
  return guests.map((guest) => {
    const { instance, reason: cause } = guest;
    const group = groupOf(cluster, instance);
    if (!group) return guest;
    const why = whyKept(group, instance) ?? obstacles.get(instance);
    return why
      ? { instance, reason: { code: 'not-replaced-by-group', cause, group: group.name, why }, replacedBy: null }
      : { instance, reason: { code: 'replaced-by-group', cause, group: group.name }, replacedBy: group.name };
  });
}
