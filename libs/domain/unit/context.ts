import { charmOf } from '../charm/manage';
import { type OptionChanges, settingsInEffect } from '../charm/options';
import type { Cluster } from '../cluster';
import type { Relation, RelationSettings } from '../relation/relation';
import { serviceOf } from '../service/find';
import { counterpartsOf } from './counterparts';
import { endpointIn } from './duty';
import { formatPorts } from './report';
import { settingsIn } from './scope';
import { type Duty, hookNameOf, type Unit } from './unit';

export type RelationContext = Readonly<{
  id: number;
  name: string;
  members: readonly string[];
  /** By unit: its own, its members', and those of any that have departed. */
  settings: Readonly<Record<string, RelationSettings>>;
}>;

/** All that a hook's tools can read. It is put in the guest once, so it holds still while the hook runs. */
export type HookContext = Readonly<{
  unit: string;
  hook: string;
  /** Null for an option with no value. */
  config: OptionChanges;
  /** The names of the options of the type `float`. */
  floats: readonly string[];
  privateAddress: string;
  publicAddress: string;
  openPorts: readonly string[];
  relations: readonly RelationContext[];
  relationId: number | null;
  remoteUnit: string | null;
}>;

/** A unit is a member from its `joined` hook, and no longer in its `departed` hook. */
function relationContext(relation: Relation, unit: Unit, duty: Duty): RelationContext {
  const members = new Set(Object.keys(unit.sightings[relation.id] ?? {}));
  if (duty.kind === 'joined' && duty.relation === relation.id) members.add(duty.remote);
  if (duty.kind === 'departed' && duty.relation === relation.id) members.delete(duty.remote);
  const readable = [unit.name, ...counterpartsOf(relation, unit).map(([name]) => name)];
  return {
    id: relation.serial,
    name: endpointIn(relation, unit),
    members: [...members].sort(),
    settings: Object.fromEntries(readable.map((name) => [name, settingsIn(relation, name)])),
  };
}

export function hookContextOf(cluster: Cluster, unit: Unit, duty: Duty): HookContext {
  const relations = cluster.relations.of(unit.service).filter(({ id }) => unit.sightings[id]);
  const { options } = charmOf(cluster, unit);
  return {
    unit: unit.name,
    hook: hookNameOf(duty),
    config: settingsInEffect(options, serviceOf(cluster, unit).secrets.settings),
    floats: Object.keys(options).filter((name) => options[name]?.type === 'float'),
    privateAddress: unit.privateAddress ?? '',
    publicAddress: unit.publicAddress ?? '',
    openPorts: unit.ports.map(formatPorts),
    relations: relations.map((relation) => relationContext(relation, unit, duty)),
    relationId: 'relation' in duty ? (cluster.relations.get(duty.relation)?.serial ?? null) : null,
    remoteUnit: 'remote' in duty ? duty.remote : null,
  };
}
