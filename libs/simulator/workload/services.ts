// What people do with services, their units, and the instances of those.
import { type Command, DEFAULT_PROJECT as project, type Unit, type UnitRef } from '#libs/domain';
import type { Stage } from '../stage';
import type { World } from '../world/world';
import { CHARM_NAMES, charmContent, type CharmName, RELATABLE, SECRET } from './charms';

const REVISIONS = [0, 1, 2];
/** As many as the hosts have room for, with some to spare. */
const MOST_PRINCIPALS = 6;

const refOf = ({ name, number }: Unit): UnitRef => ({ project, service: name.split('/')[0] ?? '', unit: `${number}` });

const unitsOf = ({ log }: World): Unit[] => [...log.truth.units.values()];

function deploy({ dice }: World, name: CharmName): Command {
  const template = { driver: 'sim', ha: dice.chance(0.6), storage: 'shared', memoryMiB: 256 } as const;
  const config = dice.chance(0.5) ? { motto: `${SECRET}${dice.id()}` } : undefined;
  const units = name === 'logger' ? undefined : dice.between(1, 2);
  return { type: 'DeployService', project, request: { charm: `${name}-0`, template, config, units } };
}

function someInstance(world: World): string {
  const instances = [...world.log.truth.instances.values()].filter(({ spec }) => /^(blog|store)-/.test(spec.name));
  return instances.length > 0 ? world.dice.pick(instances).id : 'nothing';
}

function useService(world: World): Command {
  const { dice, log } = world;
  const service = dice.pick(CHARM_NAMES);
  if (log.truth.services.named(service, project).length === 0) return deploy(world, service);
  const about = { project, service };
  const motto = dice.chance(0.2) ? null : `${SECRET}${dice.id()}`;
  const hasRoom = unitsOf(world).filter(({ container }) => container === null).length < MOST_PRINCIPALS;
  if (dice.chance(0.08)) return { type: 'RemoveService', ...about, force: dice.chance(0.3) };
  if (hasRoom && dice.chance(0.3))
    return { type: 'AddUnits', ...about, to: dice.chance(0.3) ? someInstance(world) : undefined };
  return dice.pick<Command>([
    { type: 'ChangeService', ...about, changes: { config: { motto } } },
    { type: 'ChangeService', ...about, changes: { config: { motto }, exposed: dice.chance(0.5) } },
    { type: 'UpgradeService', ...about, charm: `${service}-${dice.pick(REVISIONS)}`, force: dice.chance(0.5) },
  ]);
}

function useRelation({ dice, log }: World): Command {
  const relations = [...log.truth.relations.values()].filter(({ ends }) => ends.length === 2);
  return relations.length > 0 && dice.chance(0.4)
    ? { type: 'RemoveRelation', project, relation: dice.pick(relations).id }
    : { type: 'AddRelation', project, endpoints: dice.pick(RELATABLE) };
}

function useUnit(world: World): Command {
  const { dice } = world;
  const units = unitsOf(world);
  if (units.length === 0) return useService(world);
  const homeless = units.filter(({ instance, goal }) => instance === null || goal === 'unassigned');
  if (homeless.length > 0 && dice.chance(0.6)) {
    const instance = dice.chance(0.4) ? someInstance(world) : undefined;
    return { type: 'AssignUnit', ...refOf(dice.pick(homeless)), instance };
  }
  const unit = refOf(dice.pick(units));
  return dice.chance(0.5)
    ? { type: 'UnassignUnit', ...unit }
    : { type: 'RemoveUnit', ...unit, force: dice.chance(0.3) };
}

function useLodging(world: World): Command {
  const { dice } = world;
  const type = dice.chance(0.15) ? 'DestroyInstance' : dice.pick(['RestartInstance', 'MigrateInstance'] as const);
  return { type, project, instance: someInstance(world) };
}

const DECK = [useService, useService, useService, useRelation, useRelation, useUnit, useUnit, useLodging, useLodging];

const resolutions = (world: World): Command[] =>
  unitsOf(world)
    .filter(({ failure }) => failure)
    .map((unit) => ({ type: 'ResolveUnit', ...refOf(unit), retry: world.dice.chance(0.5) }));

export function scheduleServiceWork({ world, operator }: Stage, forMs: number): void {
  const { dice, clock } = world;
  const inTurn = ([command, ...rest]: readonly Command[]): void =>
    command && operator.send(command, () => inTurn(rest));
  inTurn([
    ...CHARM_NAMES.flatMap((name) =>
      REVISIONS.map((revision): Command => ({ type: 'StoreCharm', project, content: charmContent(name, revision) })),
    ),
    ...CHARM_NAMES.map((name) => deploy(world, name)),
    ...RELATABLE.filter(() => dice.chance(0.6)).map((endpoints): Command => ({
      type: 'AddRelation',
      project,
      endpoints,
    })),
  ]);
  const longestGapMs = dice.pick([4000, 12_000]);
  for (let at = dice.between(0, 8000); at < forMs; at += dice.duration(50, longestGapMs))
    clock.after(at, () => operator.send(dice.pick(DECK)(world)));
  for (let at = 0; at < forMs; at += dice.duration(500, 10_000))
    clock.after(at, () => resolutions(world).forEach((command) => operator.send(command)));
}

/** Takes away what a unit may wait for: an error, a lack of room, or an instance that does not run. Says if it had to. */
export function mendServices({ world, operator }: Stage): string | undefined {
  const { truth } = world.log;
  const commands = resolutions(world);
  for (const { name, cordoned } of truth.hosts.values())
    if (cordoned) commands.push({ type: 'UncordonHost', host: name });
  for (const unit of unitsOf(world)) if (unit.instance === null) commands.push({ type: 'AssignUnit', ...refOf(unit) });
  const isCrowded = [...truth.instances.values()].some(({ state }) => state === 'pending');
  for (const { id, project, state } of truth.instances.values()) {
    const isLodging = truth.units.of(id).length > 0;
    if (!isLodging && isCrowded) commands.push({ type: 'DestroyInstance', project, instance: id });
    if (isLodging && state !== 'running') commands.push({ type: 'StartInstance', project, instance: id });
  }
  for (const command of commands) operator.send(command);
  return commands[0] && `the services still need ${commands[0].type}`;
}
