import type { Cluster } from '../../../cluster';
import type { Relation, RelationSettings } from '../../../entities/relation/relation';
import { numbersIn } from '../../../entities/unit/ranges';
import { type DueHook, hookNameOf, type Unit } from '../../../entities/unit/unit';
import { type OptionChanges, settingsInEffect } from '../../../values/charm-options';
import { formatPorts } from '../../../values/hook-report';
import { charmOf } from '../../charms/manage';
import { serviceOf } from '../find';
import { knownMembersIn } from './backlog';
import { farSideOf, remoteNameOf } from './far-side';
import { settingsIn } from './membership';
import { endpointIn } from './next-hook';
import { Series } from './series';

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
  /** The hooks that may follow it, if it begins a series. */
  series?: readonly NextHook[];
}>;

export type NextHook = Readonly<{ hook: string; remoteUnit: string }>;

/** A unit is a member from its `joined` hook, and no longer in its `departed` hook. */
function membersDuring(members: readonly string[], { hook, remoteUnit }: NextHook): readonly string[] {
  if (hook.endsWith('-joined')) return [...members, remoteUnit].sort();
  return hook.endsWith('-departed') ? members.filter((name) => name !== remoteUnit) : members;
}

/** The context of the next hook of a series, from that of the one before. */
export const contextAfter = (context: HookContext, next: NextHook): HookContext => ({
  ...context,
  ...next,
  relations: context.relations.map((each) =>
    each.id === context.relationId ? { ...each, members: membersDuring(each.members, next) } : each,
  ),
});

const seriesHookOf = (due: Extract<DueHook, { remote: string }>): NextHook => ({
  hook: hookNameOf(due),
  remoteUnit: due.remote,
});

function relationContext(relation: Relation, unit: Unit, due: DueHook): RelationContext {
  const seen = numbersIn(knownMembersIn(relation, unit).members);
  const members = seen.map((number) => remoteNameOf(relation, unit, number)).sort();
  const readable = [unit.name, ...farSideOf(relation, unit).all.map(({ name }) => name)];
  return {
    id: relation.serial,
    name: endpointIn(relation, unit),
    members: 'remote' in due && due.relation === relation.id ? membersDuring(members, seriesHookOf(due)) : members,
    settings: Object.fromEntries(readable.map((name) => [name, settingsIn(relation, name)])),
  };
}

export function hookContextOf(cluster: Cluster, unit: Unit, due: DueHook): HookContext {
  const relations = cluster.relations.of(unit.service).filter(({ id }) => unit.sightings[id]);
  const { options } = charmOf(cluster, unit);
  const series = Series.of(cluster, unit);
  return {
    unit: unit.name,
    hook: hookNameOf(due),
    config: settingsInEffect(options, serviceOf(cluster, unit).secrets.settings),
    floats: Object.keys(options).filter((name) => options[name]?.type === 'float'),
    privateAddress: unit.privateAddress ?? '',
    publicAddress: unit.publicAddress ?? '',
    openPorts: unit.ports.map(formatPorts),
    relations: relations.map((relation) => relationContext(relation, unit, due)),
    relationId: 'relation' in due ? (cluster.relations.get(due.relation)?.serial ?? null) : null,
    remoteUnit: 'remote' in due ? due.remote : null,
    ...(series && {
      series: Array.from({ length: series.length - 1 }, (_, at) => seriesHookOf(series.hookAt(at + 1))),
    }),
  };
}
