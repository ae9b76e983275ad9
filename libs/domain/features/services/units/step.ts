// Takes a unit one step toward what was asked. As with a group, the orchestrator only says when.
import { accept, type Cluster, type ClusterFact, type Context, type Decision, firstFacts } from '../../../cluster';
import type { Instance } from '../../../entities/instance/instance';
import { type Service, serviceFact } from '../../../entities/service/service';
import { added, UNINSTALLED, type Unit, unitFact, type UnitState } from '../../../entities/unit/unit';
import { destroying } from '../../instances/power';
import { serviceOf } from '../find';
import { addressesOf } from './addresses';
import { beginHook } from './hook';
import { entryFacts, leaveRelation, principalOf, PRIVATE_ADDRESS, publishSettings, settingsIn } from './membership';
import { nextHook, subordinatesOf } from './next-hook';
import { isMadeForUnits } from './placement';

/** `debugLapsed` is the `renewedAfter` of a session whose client has gone quiet. */
export type StepUnit = Readonly<{ unit: string; debugLapsed?: number }>;

/** `instance` is undefined if it has none, or one that is being destroyed. */
type StepInput = Readonly<{
  cluster: Cluster;
  unit: Unit;
  service: Service;
  instance: Instance | undefined;
  context: Context;
}>;

type Rule = (input: StepInput) => ClusterFact[];

export function stepUnit(cluster: Cluster, command: StepUnit, context: Context): Decision {
  const unit = cluster.units.get(command.unit);
  if (unit?.debug && unit.debug.renewedAfter === command.debugLapsed)
    return accept([unitFact('unit.debugged', unit, { debug: null })]);
  return accept(unit ? nextUnitStep(cluster, unit, context) : []);
}

export function nextUnitStep(cluster: Cluster, unit: Unit, context: Context): ClusterFact[] {
  const found = cluster.instances.get(unit.instance ?? '');
  const instance = found?.goal === 'destroyed' ? undefined : found;
  const rules = [markForRemoval, leaveInstance, readdress, forceUpgrade, enterRelations, runHook];
  return firstFacts(rules, { cluster, unit, context, service: serviceOf(cluster, unit), instance });
}

/** The services whose subordinates belong beside the unit. */
const subordinateServices = (cluster: Cluster, { service }: UnitState): Service[] =>
  cluster.relations
    .of(service)
    .filter(({ scope, isEnding }) => scope === 'container' && !isEnding)
    .flatMap(({ ends }) => ends.map((end) => serviceOf(cluster, end)))
    .filter(({ subordinate }) => subordinate);

/** Once it is on its way out it stays so, even if its relation is made again. */
const markForRemoval: Rule = ({ cluster, unit, service }) => {
  const principal = principalOf(cluster, unit);
  const isUnwanted =
    service.goal !== 'kept' ||
    (unit.container !== null &&
      (principal?.goal !== 'running' || !subordinateServices(cluster, principal).includes(service)));
  const isAbandoned = [unit, service, principal].some((each) => each?.goal === 'abandoned');
  const goal = isAbandoned ? 'abandoned' : isUnwanted ? 'removed' : unit.goal;
  return goal === unit.goal ? [] : [unitFact('unit.removing', unit, { goal })];
};

/** Ends a unit's stay in its instance, after `stop`, or at once if no hook can or need run. */
const leaveInstance: Rule = (input) => {
  const { cluster, unit, instance } = input;
  const { goal, phase, hook, failure, retry } = unit;
  const isEvicted = unit.instance !== null && !instance;
  const isUntouched = phase === 'pending' && !hook && !failure && !retry;
  if (!isEvicted && (goal === 'running' || !(goal === 'abandoned' || phase === 'stopped' || isUntouched))) return [];
  if (subordinatesOf(cluster, unit).length > 0) return [];
  const departures = Object.keys(unit.sightings).flatMap((relation) => [
    ...leaveRelation(cluster, relation, unit),
    unitFact('unit.unrelated', unit, { saw: { relation, isIn: false } }),
  ]);
  if (goal === 'removed' || goal === 'abandoned' || unit.container !== null)
    return [...departures, unitFact('unit.removed', unit, { hook: null }), ...destroyUnusedInstances(input)];
  const evicted = goal === 'running' ? 'its instance was destroyed' : null;
  const status = { ...UNINSTALLED, goal: 'running', instance: null, nextInstance: null, evicted } as const;
  const { nextInstance } = unit;
  const unassigned = unitFact('unit.unassigned', unit, status);
  if (nextInstance === null) return [...departures, unassigned];
  const next = { instance: nextInstance };
  return [...departures, unassigned, unitFact('unit.assigned', { ...unit, ...status }, next, next)];
};

/** An instance that was made for units goes with the last of those that are in it or on their way to it. */
const destroyUnusedInstances: Rule = ({ cluster, unit }) =>
  [...new Set([unit.instance, unit.nextInstance])].flatMap((id) => {
    const instance = cluster.instances.get(id ?? '');
    if (!instance || instance.goal === 'destroyed' || !isMadeForUnits(instance) || instance.spec.protected) return [];
    for (const other of cluster.units.values())
      if (other.id !== unit.id && (other.instance === id || other.nextInstance === id)) return [];
    return destroying(cluster, instance, 'gone');
  });

/** A `private-address` that a hook has set to something else is the charm's, and stays. */
const readdress: Rule = ({ cluster, unit, instance }) => {
  const addresses = instance && addressesOf(cluster, instance);
  if (!addresses) return [];
  if (addresses.privateAddress === unit.privateAddress && addresses.publicAddress === unit.publicAddress) return [];
  const published = cluster.relations.of(unit.service).flatMap((relation) => {
    const settings = settingsIn(relation, unit.name);
    if (settings[PRIVATE_ADDRESS] !== unit.privateAddress) return [];
    return publishSettings(relation, unit, { ...settings, [PRIVATE_ADDRESS]: addresses.privateAddress });
  });
  return [unitFact('unit.addressed', unit, { ...addresses, nudges: unit.nudges + 1 }, addresses), ...published];
};

/** It stays in error and runs no `upgrade-charm`, so that the hook that failed can be tried with the mended charm. */
const forceUpgrade: Rule = ({ unit, service: { charm, forcesUpgrade } }) =>
  unit.failure && forcesUpgrade && unit.charm !== charm
    ? [unitFact('unit.upgraded', unit, { charm, nudges: unit.nudges + 1 })]
    : [];

/** A unit that has started enters its service's relations, and a principal gets its subordinates. */
const enterRelations: Rule = ({ cluster, unit, context }) => {
  if (unit.goal !== 'running' || unit.phase !== 'started') return [];
  const present = new Set(subordinatesOf(cluster, unit).map(({ service }) => service));
  const missing =
    unit.container === null ? subordinateServices(cluster, unit).filter(({ id }) => !present.has(id)) : [];
  const beside = { constraints: '', instance: unit.instance, container: unit.name };
  const subordinates = [...new Set(missing)].flatMap((service) => [
    serviceFact('service.grew', service, { nextUnit: service.nextUnit + 1 }),
    added(context.newId(), service, { number: service.nextUnit, ...beside }),
  ]);
  return [...entryFacts(cluster, unit), ...subordinates];
};

/** A guest runs one hook at a time. */
const runHook: Rule = ({ cluster, unit, instance, context }) => {
  if (instance?.state !== 'running' || unit.privateAddress === null) return [];
  const due = cluster.units.of(instance.id).some(({ hook }) => hook) ? null : nextHook(cluster, unit);
  return due ? [beginHook(cluster, unit, due, context)] : [];
};
