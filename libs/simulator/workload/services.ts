// What people do with services, their units, and the instances of those.
import { type Command, DEFAULT_PROJECT as project, type Unit, type UnitRef } from '#libs/domain';
import type { SimulatedCluster } from '../cluster';
import type { World } from '../world/world';
import { CHARM_NAMES, charmContent, type CharmName, RELATABLE, SECRET } from './charms';
import { weighted } from './workload';

const REVISIONS = [0, 1, 2];
/** As many as the hosts have room for, with some to spare. */
const MOST_PRINCIPALS = 6;

const refOf = ({ name, number }: Unit): UnitRef => ({ project, service: name.split('/')[0] ?? '', unit: `${number}` });

const unitsOf = ({ log }: World): Unit[] => [...log.truth.units.values()];

function deploy({ random }: World, name: CharmName): Command {
  const template = { driver: 'sim', ha: random.chance(0.6), storage: 'shared', memoryMiB: 256 } as const;
  const config = random.chance(0.5) ? { motto: `${SECRET}${random.id()}` } : undefined;
  const units = name === 'logger' ? undefined : random.between(1, 2);
  return { type: 'DeployService', project, request: { charm: `${name}-0`, template, config, units } };
}

function someInstance(world: World): string {
  const instances = [...world.log.truth.instances.values()].filter(({ spec }) => /^(blog|store)-/.test(spec.name));
  return instances.length > 0 ? world.random.pick(instances).id : 'nothing';
}

function useService(world: World): Command {
  const { random, log } = world;
  const service = random.pick(CHARM_NAMES);
  if (log.truth.services.named(service, project).length === 0) return deploy(world, service);
  const about = { project, service };
  const motto = random.chance(0.2) ? null : `${SECRET}${random.id()}`;
  const hasRoom = unitsOf(world).filter(({ container }) => container === null).length < MOST_PRINCIPALS;
  if (random.chance(0.08)) return { type: 'RemoveService', ...about, force: random.chance(0.3) };
  if (hasRoom && random.chance(0.3))
    return { type: 'AddUnits', ...about, to: random.chance(0.3) ? someInstance(world) : undefined };
  return random.pick<Command>([
    { type: 'ChangeService', ...about, changes: { config: { motto } } },
    { type: 'ChangeService', ...about, changes: { config: { motto }, exposed: random.chance(0.5) } },
    { type: 'UpgradeService', ...about, charm: `${service}-${random.pick(REVISIONS)}`, force: random.chance(0.5) },
  ]);
}

function useRelation({ random, log }: World): Command {
  const relations = [...log.truth.relations.values()].filter(({ ends }) => ends.length === 2);
  return relations.length > 0 && random.chance(0.4)
    ? { type: 'RemoveRelation', project, relation: random.pick(relations).id }
    : { type: 'AddRelation', project, endpoints: random.pick(RELATABLE) };
}

function useUnit(world: World): Command {
  const { random } = world;
  const units = unitsOf(world);
  if (units.length === 0) return useService(world);
  const homeless = units.filter(({ instance, goal }) => instance === null || goal === 'unassigned');
  if (homeless.length > 0 && random.chance(0.6)) {
    const instance = random.chance(0.4) ? someInstance(world) : undefined;
    return { type: 'AssignUnit', ...refOf(random.pick(homeless)), instance };
  }
  const unit = refOf(random.pick(units));
  return random.chance(0.5)
    ? { type: 'UnassignUnit', ...unit }
    : { type: 'RemoveUnit', ...unit, force: random.chance(0.3) };
}

function useUnitPlacement(world: World): Command {
  const { random } = world;
  const type = random.chance(0.15) ? 'DestroyInstance' : random.pick(['RestartInstance', 'MigrateInstance'] as const);
  return { type, project, instance: someInstance(world) };
}

const WEIGHTED_CHOICES = weighted([useService, 3], [useRelation, 2], [useUnit, 2], [useUnitPlacement, 2]);

const resolutions = (world: World): Command[] =>
  unitsOf(world)
    .filter(({ failure }) => failure)
    .map((unit) => ({ type: 'ResolveUnit', ...refOf(unit), retry: world.random.chance(0.5) }));

export function scheduleServiceWork({ world, operator }: SimulatedCluster, forMs: number): void {
  const { random, clock } = world;
  const inTurn = ([command, ...rest]: readonly Command[]): void =>
    command && operator.send(command, () => inTurn(rest));
  inTurn([
    ...CHARM_NAMES.flatMap((name) =>
      REVISIONS.map((revision): Command => ({ type: 'StoreCharm', project, content: charmContent(name, revision) })),
    ),
    ...CHARM_NAMES.map((name) => deploy(world, name)),
    ...RELATABLE.filter(() => random.chance(0.6)).map((endpoints): Command => ({
      type: 'AddRelation',
      project,
      endpoints,
    })),
  ]);
  const longestGapMs = random.pick([4000, 12_000]);
  for (let at = random.between(0, 8000); at < forMs; at += random.duration(50, longestGapMs))
    clock.after(at, () => operator.send(random.pick(WEIGHTED_CHOICES)(world)));
  for (let at = 0; at < forMs; at += random.duration(500, 10_000))
    clock.after(at, () => resolutions(world).forEach((command) => operator.send(command)));
}

/** Takes away what a unit may wait for: an error, a lack of room, or an instance that does not run. Says if it had to. */
export function repairServices({ world, operator }: SimulatedCluster): string | undefined {
  const { truth } = world.log;
  const commands = resolutions(world);
  for (const { name, cordoned } of truth.hosts.values())
    if (cordoned) commands.push({ type: 'UncordonHost', host: name });
  for (const unit of unitsOf(world)) if (unit.instance === null) commands.push({ type: 'AssignUnit', ...refOf(unit) });
  const isCrowded = [...truth.instances.values()].some(({ state }) => state === 'pending');
  for (const { id, project, state } of truth.instances.values()) {
    const hostsUnits = truth.units.of(id).length > 0;
    if (!hostsUnits && isCrowded) commands.push({ type: 'DestroyInstance', project, instance: id });
    if (hostsUnits && state !== 'running') commands.push({ type: 'StartInstance', project, instance: id });
  }
  for (const command of commands) operator.send(command);
  return commands[0] && `the services still need ${commands[0].type}`;
}
