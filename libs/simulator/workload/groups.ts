// What people do with groups: `web` has a size, and `db` has logical ids and extra disks.
import { type Command, currentOf, DEFAULT_PROJECT as project, type GroupSpec, ON_FAILURE } from '#libs/domain';
import type { SimulatedCluster } from '../cluster';
import type { World } from '../world/world';
import { builtFrom } from './builds';
import { FROM_IMAGE } from './volumes';

const GROUP_NAMES = ['web', 'db'];
const LOGICAL_IDS = ['x', 'y', 'z'];
const GOOD_BUILDS = ['1', '2', '3'];
const DRAINING = { plugin: 'vanilla', properties: { drain: { command: ['leave'], timeoutSeconds: 5 } } } as const;

/** Time for instances that were destroyed to leave their hosts. */
const CLEARING_MS = 10_000;

function specOf({ random }: World, name: string, build: string): GroupSpec {
  const ha = random.chance(0.4);
  const storage = ha || random.chance(0.7) ? 'shared' : 'local';
  const template = { ...FROM_IMAGE, ...builtFrom(build), priority: random.pick([0, 0, 1]), ha, storage } as const;
  const update = { timeoutSeconds: random.pick([15, 40]), onFailure: random.pick(ON_FAILURE) };
  const common = {
    health: { tcp: { port: 80 }, startSeconds: random.pick([5, 5, 20]), graceSeconds: random.pick([3, 3, 10]) },
    ...(random.chance(0.5) && { flavor: DRAINING }),
    ...(random.chance(0.2) && { maxParallel: 2 }),
  };
  if (name === 'web') {
    const maxSurge = random.between(0, 1);
    const limits = { maxSurge, maxUnavailable: random.between(1 - maxSurge, 2 - maxSurge) };
    return { ...common, template, size: random.between(1, 3), update: { ...update, ...limits } };
  }
  const order = random.pick([{}, { last: 'x' }, { last: 'x' }, { never: 'y' }, { last: 'x', never: 'y' }]);
  return {
    ...common,
    template: { ...template, disks: [{ name: 'data', sizeMiB: 64 }] },
    logicalIds: LOGICAL_IDS,
    update: { ...update, ...order, maxUnavailable: random.pick([1, 1, 2]) },
  };
}

function commit(world: World, group: string): Command {
  const { random, log } = world;
  const [known] = log.truth.groups.named(group, project);
  const spec = specOf(world, group, random.chance(known ? 0.3 : 0.1) ? 'bad' : random.pick(GOOD_BUILDS));
  if (!known || random.chance(0.8)) return { type: 'CommitGroup', project, group, spec };
  // No member is outdated by this, though its checks may change.
  const { template, flavor } = currentOf(known).blueprint;
  return { type: 'CommitGroup', project, group, spec: { ...spec, template, flavor } };
}

function useGroup(world: World, group: string): Command {
  const { random, log } = world;
  const [known] = log.truth.groups.named(group, project);
  if (!known || random.chance(0.35)) return commit(world, group);
  const names = Array.from(log.truth.instances.membersOf(known), ({ spec }) => spec.name);
  const instance = random.pick(names.length > 0 ? names : ['nobody']);
  const isHeld = known.update?.state === 'paused' || known.update?.state === 'failed';
  return random.pick<Command>([
    { type: 'ScaleGroup', project, group, size: random.between(0, 4) },
    { type: 'DestroyMembers', project, group, instances: [instance] },
    { type: isHeld ? 'ResumeGroup' : 'PauseGroup', project, group },
    { type: 'ResumeGroup', project, group },
    { type: 'RollBackGroup', project, group },
    random.chance(0.5)
      ? { type: 'FreeGroup', project, group }
      : { type: 'DestroyGroup', project, group, force: random.chance(0.3) },
    { type: 'StopInstance', project, instance },
    { type: 'DestroyInstance', project, instance },
    { type: 'MigrateInstance', project, instance },
  ]);
}

function makeUnhealthy(world: World): void {
  const { random, clock, log } = world;
  const guests = world.guests.filter(({ executes, run }) => executes && log.truth.instances.get(run.instance)?.member);
  if (guests.length === 0) return;
  const guest = random.pick(guests);
  const ms = random.chance(0.5) ? Infinity : random.duration(1000, 20_000);
  guest.illUntil = clock.now + ms;
  world.tell({ kind: 'fault', what: `${guest.run.spec.name} is ill for ${ms} ms` });
}

export function scheduleGroupWork({ world, operator }: SimulatedCluster, forMs: number): void {
  const { random, clock } = world;
  const names = random.pick([['web'], ['db'], GROUP_NAMES]);
  for (const name of names) operator.send(commit(world, name));
  const longestGapMs = random.pick([8000, 20_000]);
  for (let at = random.between(0, 8000); at < forMs; at += random.duration(200, longestGapMs))
    clock.after(at, () =>
      random.chance(0.15) ? makeUnhealthy(world) : operator.send(useGroup(world, random.pick(names))),
    );
}

/** Takes away every excuse: makes room, and asks each group again, for a good template or for its end. */
export function repairGroups({ world, operator }: SimulatedCluster): void {
  const { truth } = world.log;
  for (const { name } of truth.hosts.values()) operator.send({ type: 'UncordonHost', host: name });
  for (const { id, member, project } of truth.instances.values())
    if (!member || truth.groups.named(member.group, project).length === 0)
      operator.send({ type: 'DestroyInstance', project, instance: id });
  world.clock.pass(CLEARING_MS);
  for (const known of truth.groups.values()) {
    const { name: group, goal, size, logicalIds } = known;
    const { template, update, ...rest } = currentOf(known).blueprint;
    const spec: GroupSpec = {
      ...rest,
      ...(logicalIds ? { logicalIds } : { size }),
      template: { ...template, ...builtFrom('mended'), ...(logicalIds && { ha: false, storage: 'local' }) },
      update: { ...update, never: undefined, timeoutSeconds: 120 },
    };
    operator.send(
      goal === 'kept' ? { type: 'CommitGroup', project, group, spec } : { type: 'DestroyGroup', project, group },
    );
  }
}
