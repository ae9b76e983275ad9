// The order of hooks: a pure function of what a unit has been told and of what is true now.
import type { Cluster } from '../../../cluster';
import type { Relation } from '../../../entities/relation/relation';
import { JUST_JOINED } from '../../../entities/unit/seen-units';
import type { DueHook, UnitChange, UnitState } from '../../../entities/unit/unit';
import { serviceOf } from '../find';
import { backlogOf, isLeaving } from './backlog';
import { remoteNameOf } from './far-side';

export const endpointIn = ({ ends }: Relation, { service }: UnitState): string =>
  ends.find((end) => end.service === service)?.endpoint ?? '';

export const subordinatesOf = (cluster: Cluster, { instance, name }: UnitState): UnitState[] =>
  cluster.units.of(instance ?? '').filter(({ container }) => container === name);

export function nextHook(cluster: Cluster, unit: UnitState): DueHook | null {
  const { goal, phase } = unit;
  if (unit.hook || unit.failure || goal === 'abandoned' || phase === 'stopped') return null;
  if (unit.retry) return unit.retry;
  if (goal !== 'running') {
    const isAlone = Object.keys(unit.sightings).length + subordinatesOf(cluster, unit).length === 0;
    return nextRelationHook(cluster, unit) ?? (isAlone && phase !== 'pending' ? { kind: 'stop' } : null);
  }
  const service = serviceOf(cluster, unit);
  const version = service.configVersion + unit.nudges;
  if (phase === 'pending') return { kind: 'install' };
  if (unit.charm !== service.charm || unit.owesUpgrade) return { kind: 'upgrade-charm' };
  if (unit.configSeen !== version) return { kind: 'config-changed', version };
  return phase === 'installed' ? { kind: 'start' } : nextRelationHook(cluster, unit);
}

function nextRelationHook(cluster: Cluster, unit: UnitState): DueHook | null {
  for (const relation of cluster.relations.of(unit.service)) {
    const due = nextHookIn(relation, unit);
    if (due) return due;
  }
  return null;
}

function nextHookIn(relation: Relation, unit: UnitState): DueHook | null {
  const seen = unit.sightings[relation.id];
  if (!seen) return null;
  const about = { relation: relation.id, endpoint: endpointIn(relation, unit) };
  const { kind, remotes } = backlogOf(relation, unit);
  if (!remotes[0]) return isLeaving(relation, unit) ? { kind: 'broken', ...about } : null;
  const remote = remoteNameOf(relation, unit, remotes[0].from);
  const { since = 0, version = 0 } = relation.entries[remote] ?? {};
  // One that left and came back right after it had joined must still be seen to depart.
  const sighting = { since: seen[remote]?.since ?? since, version: kind === 'joined' ? JUST_JOINED : version };
  return { kind, ...about, remote, sighting };
}

/** How the unit stands once the hook is done. */
export function changeAfter({ nudges }: UnitState, due: DueHook): UnitChange {
  switch (due.kind) {
    case 'install':
      return { phase: 'installed' };
    case 'start':
      return { phase: 'started' };
    case 'stop':
      return { phase: 'stopped' };
    case 'upgrade-charm':
      return { owesUpgrade: false, nudges: nudges + 1 };
    case 'config-changed':
      return { configSeen: due.version };
    case 'joined':
    case 'changed':
      return { saw: { relation: due.relation, remote: due.remote, sighting: due.sighting } };
    case 'departed':
      return { saw: { relation: due.relation, remote: due.remote, sighting: null } };
    case 'broken':
      return { saw: { relation: due.relation, isIn: false } };
  }
}
