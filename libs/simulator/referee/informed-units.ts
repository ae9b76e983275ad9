// At rest, and with no unit in error or without a guest, every unit's hooks have been told all that is true.
import { type Cluster, isSame, reasonFields, type Relation, type Unit, unitReasonOf } from '#libs/domain';
import { DEFAULT_MOTTO } from '../workload/charms';
import type { World } from '../world/world';
import type { UnitHistory } from './unit-history';

/** It waits for an operator or for room, and others may wait for it. */
export const isHeldUp = ({ instances }: Cluster, { failure, instance }: Unit): boolean =>
  failure !== null || instances.get(instance ?? '')?.state !== 'running';

export function whoIsUninformed(
  { log: { truth } }: World,
  histories: ReadonlyMap<string, UnitHistory>,
): string | undefined {
  const units = [...truth.units.values()];
  if (units.some((unit) => isHeldUp(truth, unit))) return undefined;
  for (const unit of units) {
    const lack = lackOf(truth, unit, histories.get(unit.id)) ?? reasonFields(unitReasonOf(truth, unit)).reason;
    if (lack !== null) return `the unit ${unit.name}: ${lack}`;
  }
  return undefined;
}

function lackOf(truth: Cluster, unit: Unit, history: UnitHistory | undefined): string | undefined {
  const service = truth.services.get(unit.service);
  if (!service || unit.goal !== 'running') return 'it has not left';
  if (!history?.done.has('start') || history.done.has('stop')) return 'it has not started';
  if (history.config?.motto !== (service.secrets.settings.motto ?? DEFAULT_MOTTO))
    return 'it has not seen its settings';
  if (history.latest?.order.charm.digest !== truth.charms.get(service.charm)?.digest) return 'it has an old charm';
  const ports = unit.ports.map(({ from }) => from);
  if (!isSame(ports, history.ports)) return 'its ports are not those that it opened';
  const relations = truth.relations.of(service.id);
  for (const [number, { isBroken }] of history.relations)
    if (isBroken === relations.some(({ serial }) => serial === number)) return `it is wrong about relation ${number}`;
  return relations.map((relation) => lackIn(truth, relation, unit, history)).find(Boolean);
}

function lackIn(truth: Cluster, relation: Relation, unit: Unit, history: UnitHistory): string | undefined {
  const { name, serial, ends, scope, secrets } = relation;
  const inRelation = history.relations.get(serial);
  const counterparts = ends
    .filter(({ service }) => ends.length === 1 || service !== unit.service)
    .flatMap(({ service }) => truth.units.of(service))
    .filter((other) => other !== unit)
    .filter((other) => scope === 'global' || other.container === unit.name || unit.container === other.name);
  const current = Object.fromEntries(counterparts.map((other) => [other.name, secrets.settings[other.name] ?? {}]));
  if (!isSame(Object.fromEntries(inRelation?.members ?? []), current))
    return `it has not seen the units of "${name}" as they are`;
  const lost = [...(inRelation?.own ?? [])].find(
    ([key, value]) => (secrets.settings[unit.name]?.[key] ?? '') !== value,
  );
  if (lost) return `what it set in "${name}" is not there`;
  const isOwedSubordinate = scope === 'container' && unit.container === null;
  return isOwedSubordinate && counterparts.length !== 1 ? `it has ${counterparts.length} subordinates` : undefined;
}
