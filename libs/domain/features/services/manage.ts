import { lookUp } from '../../basics/dictionary';
import { isRefused, refuse, type Refused } from '../../basics/refusal';
import { accept, type Cluster, type ClusterFact, type Decision } from '../../cluster';
import type { Charm } from '../../entities/charm/charm';
import { relationFact } from '../../entities/relation/relation';
import { type Service, serviceFact } from '../../entities/service/service';
import { endpointsOf } from '../../values/charm-metadata';
import { changeSettings, type OptionChanges, type OptionSettings, settingsThatFit } from '../../values/charm-options';
import { checkConstraints } from '../../values/constraints';
import { charmOf, findCharm } from '../charms/manage';
import { constraintsFor } from './deploy';
import { aboutService, unlessRemoving } from './find';
import { peerRelations } from './relations';
import { UnitPlacement } from './units/placement';

type Changes = Readonly<{ config?: OptionChanges; constraints?: string; exposed?: boolean }>;

export const changeService = aboutService<Readonly<{ changes: Changes }>>((service, { changes }, cluster) => {
  const { config = {}, constraints = service.constraints, exposed = service.exposed } = changes;
  const changed = changeSettings(charmOf(cluster, service).options, service.secrets.settings, config);
  if (isRefused(changed)) return changed;
  const constraining = constrained(cluster, service, constraints);
  if (isRefused(constraining)) return constraining;
  const exposing =
    exposed === service.exposed
      ? []
      : [serviceFact(exposed ? 'service.exposed' : 'service.unexposed', service, { exposed })];
  return [...configured(service, changed.settings), ...constraining, ...exposing];
});

function configured(service: Service, settings: OptionSettings): ClusterFact[] {
  const was = service.secrets.settings;
  const options = Object.keys({ ...was, ...settings }).filter((name) => lookUp(was, name) !== lookUp(settings, name));
  if (options.length === 0) return [];
  const fact = serviceFact('service.configured', service, { configVersion: service.configVersion + 1 }, { options });
  return [{ ...fact, private: { settings } }];
}

function constrained(cluster: Cluster, service: Service, text: string): ClusterFact[] | Refused {
  const checked = checkConstraints(text);
  if (isRefused(checked)) return checked;
  if (checked.text === service.constraints) return [];
  if (service.subordinate)
    return refuse('invalid', `${service.name} is subordinate, and has no instances`, 'constraints');
  const constraints = checked.text;
  const spec = new UnitPlacement(cluster, service, constraintsFor(cluster, { ...service, constraints })).specOfNew();
  return isRefused(spec) && spec.refusal.field === 'constraints'
    ? spec
    : [serviceFact('service.constrained', service, { constraints }, { constraints })];
}

type Upgrade = Readonly<{ charm?: string; force?: boolean }>;

export const upgradeService = aboutService<Upgrade>((service, command, cluster, context) => {
  const { charm: ref = charmOf(cluster, service).name, force: forcesUpgrade = false } = command;
  const charm = unlessRemoving(service) ?? findCharm(cluster, { project: service.project, charm: ref }, 'charm');
  if (isRefused(charm)) return charm;
  if (charm.id === service.charm && (service.forcesUpgrade || !forcesUpgrade)) return [];
  const misfit = whyNotSuccessor(cluster, service, charm);
  if (misfit !== null) return refuse('conflict', `${charm.url} ${misfit}`, 'charm');
  return [
    serviceFact('service.upgraded', service, { charm: charm.id, forcesUpgrade }, { charm: charm.url }),
    ...configured(service, settingsThatFit(charm.options, service.secrets.settings)),
    ...peerRelations(cluster, service, charm, context),
  ];
});

function whyNotSuccessor(cluster: Cluster, service: Service, charm: Charm): string | null {
  if (charm.subordinate !== service.subordinate)
    return `is ${charm.subordinate ? '' : 'not '}subordinate, unlike ${service.name}`;
  const endpoints = endpointsOf(charm);
  for (const relation of cluster.relations.of(service.id)) {
    const end = relation.ends.find((each) => each.service === service.id);
    const kept = endpoints.find(({ name, role }) => name === end?.endpoint && role === end.role);
    if (kept?.interface !== relation.interface || (kept.scope === 'container' && relation.scope === 'global'))
      return `lacks the endpoint ${end?.endpoint ?? ''} as it is used by "${relation.name}"`;
  }
  return null;
}

/** With `force`, its units run no more hooks. */
export const removeService = aboutService<Readonly<{ force?: boolean }>>((service, { force = false }, cluster) => {
  const goal = force || service.goal === 'abandoned' ? 'abandoned' : 'removed';
  if (goal === service.goal) return [];
  const relations = cluster.relations.of(service.id).filter(({ isEnding }) => !isEnding);
  return [
    serviceFact('service.removing', service, { goal }),
    ...relations.map((relation) => relationFact('relation.removing', relation)),
  ];
});

/** Forgets the relations that every unit has left, and then a service that has nothing left. */
export function windUpFacts(cluster: Cluster, service: Service): ClusterFact[] {
  const relations = cluster.relations.of(service.id);
  const deserted = relations.filter(
    ({ isEnding, entries }) => isEnding && Object.values(entries).every(({ hasLeft }) => hasLeft),
  );
  const isOver =
    service.goal !== 'kept' && deserted.length === relations.length && cluster.units.of(service.id).length === 0;
  return [
    ...deserted.map((relation) => relationFact('relation.removed', relation)),
    ...(isOver ? [serviceFact('service.removed', service)] : []),
  ];
}

export function windUpService(cluster: Cluster, command: Readonly<{ service: string }>): Decision {
  const service = cluster.services.get(command.service);
  return accept(service ? windUpFacts(cluster, service) : []);
}
