// What an operator can ask of a unit.
import { isRefused, notFound, refuse, type Refused } from '../../../basics/refusal';
import { type Cluster, decidersAbout } from '../../../cluster';
import { type DueHook, hookNameOf, type Unit, unitFact } from '../../../entities/unit/unit';
import { hookNamesOf } from '../../charms/hook-names';
import { charmOf } from '../../charms/manage';
import { findService, serviceOf, type ServiceRef } from '../find';
import { leaveRelation } from './membership';
import { changeAfter } from './next-hook';
import { UnitPlacement } from './placement';

/** `unit` is its number. */
export type UnitRef = ServiceRef & Readonly<{ unit: string }>;

export function findUnit(cluster: Cluster, ref: UnitRef): Unit | Refused {
  if (!/^\d{1,15}$/.test(ref.unit))
    return refuse('invalid', `"${ref.service}/${ref.unit}" is not a unit's name, such as blog/0`);
  const service = findService(cluster, ref);
  const name = `${isRefused(service) ? ref.service : service.name}/${Number(ref.unit)}`;
  return cluster.units.named(name, ref.project)[0] ?? notFound('unit', name);
}

const aboutUnit = decidersAbout('unit', findUnit);

const checkIsPrincipal = ({ name, container }: Unit): Refused | null =>
  container === null
    ? null
    : refuse('conflict', `${name} is subordinate, and comes and goes with ${container} and their relation`);

const checkMovable = (unit: Unit): Refused | null =>
  checkIsPrincipal(unit) ??
  (unit.goal === 'removed' || unit.goal === 'abandoned'
    ? refuse('wrong-state', `${unit.name} is being removed`)
    : null);

/** With `force`, it runs no more hooks. */
export const removeUnit = aboutUnit<Readonly<{ force?: boolean }>>((unit, { force = false }) => {
  const goal = force || unit.goal === 'abandoned' ? 'abandoned' : 'removed';
  if (goal === unit.goal) return [];
  // A subordinate that is stuck on its way out can be forced like any other.
  return (unit.goal === 'removed' ? null : checkIsPrincipal(unit)) ?? [unitFact('unit.removing', unit, { goal })];
});

export const unassignUnit = aboutUnit((unit) => {
  const isSo = unit.instance === null || (unit.goal === 'unassigned' && unit.nextInstance === null);
  const facts = isSo ? [] : [unitFact('unit.unassigning', unit, { goal: 'unassigned', nextInstance: null })];
  return checkMovable(unit) ?? facts;
});

/** One that is still leaving its instance moves in once it has. */
export const assignUnit = aboutUnit<Readonly<{ instance?: string }>>((unit, { instance: ref }, cluster, context) => {
  const refusal = checkMovable(unit);
  if (refusal) return refusal;
  const current = unit.goal === 'unassigned' ? unit.nextInstance : unit.instance;
  if (current !== null && ref === undefined) return [];
  const placement = new UnitPlacement(cluster, serviceOf(cluster, unit), unit.constraints);
  const found = ref === undefined ? placement.formerOrNew(unit, context) : placement.named(ref, 'instance');
  if (isRefused(found)) return found;
  const [instance = null] = found.instances;
  if (instance === current) return [];
  if (current !== null) {
    const name = cluster.instances.get(current)?.spec.name ?? current;
    return refuse('conflict', `${unit.name} is assigned to ${name}; unassign it before this`);
  }
  const fact =
    unit.goal === 'unassigned'
      ? unitFact('unit.unassigning', unit, { nextInstance: instance })
      : unitFact('unit.assigned', unit, { instance, evicted: null }, { instance });
  return [...found.facts, fact];
});

export const resolveUnit = aboutUnit<Readonly<{ retry?: boolean; relation?: string }>>((unit, command, cluster) => {
  if (!unit.failure) return refuse('wrong-state', `${unit.name} is not in error`);
  const { duty: due } = unit.failure;
  const { retry = false, relation } = command;
  const details = { hook: hookNameOf(due), retry };
  if (relation !== undefined && !namesOfRelation(cluster, due).includes(relation))
    return refuse('wrong-state', `${unit.name} is not in error in that relation; ${details.hook} failed`, 'relation');
  if (retry) return [unitFact('unit.resolved', unit, { failure: null, retry: due }, details)];
  const skipped = unitFact('unit.resolved', unit, { failure: null, ...changeAfter(unit, due) }, details);
  return [skipped, ...(due.kind === 'broken' ? leaveRelation(cluster, due.relation, unit) : [])];
});

function namesOfRelation({ relations }: Cluster, due: DueHook): string[] {
  if (!('relation' in due)) return [];
  const number = String(relations.get(due.relation)?.serial);
  return [due.relation, due.endpoint, number, `${due.endpoint}:${number}`];
}

type Debug = Readonly<{ hooks?: readonly string[]; session?: string; end?: boolean }>;

/** Without a `session` it begins one. With it, it renews or ends that. */
export const debugUnit = aboutUnit<Debug>((unit, command, cluster, { actor, newId }) => {
  const { hooks = ['*'], session, end = false } = command;
  const { name, debug } = unit;
  const isOwn = !!debug && debug.session === session;
  if (end) return isOwn ? [unitFact('unit.debugged', unit, { debug: null })] : [];
  if (isOwn) return [unitFact('unit.debugging', unit, { debug: { ...debug, renewedAfter: cluster.position } })];
  if (session !== undefined) return refuse('wrong-state', 'has ended', 'session');
  if (debug) return refuse('conflict', `${debug.user} is already debugging ${name}`);
  const begun = { session: newId(), user: actor, hooks, renewedAfter: cluster.position };
  return checkHookNames(cluster, unit, hooks) ?? [unitFact('unit.debugging', unit, { debug: begun })];
});

function checkHookNames(cluster: Cluster, unit: Unit, hooks: readonly string[]): Refused | null {
  if (hooks.includes('*'))
    return hooks.length === 1 ? null : refuse('invalid', 'takes "*" or names, and not both', 'hooks');
  const known = hookNamesOf(charmOf(cluster, serviceOf(cluster, unit)));
  const unknown = hooks.find((hook) => !known.includes(hook));
  return unknown === undefined ? null : refuse('invalid', `${unit.name} never runs a hook "${unknown}"`, 'hooks');
}
