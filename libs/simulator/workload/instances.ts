import { type Command, DEFAULT_PROJECT, type Instance, type InstanceState } from '#libs/domain';
import type { World } from '../world/world';
import { FROM_IMAGE, POOLS } from './volumes';

export const INSTANCE_NAMES = ['a', 'b', 'c', 'd', 'e', 'f'];

type InstanceCommand = Extract<Command, { instance: string; project: string }>['type'];

/** What people do to an instance in each state. Now and then they do something senseless instead. */
const COMMANDS_BY_STATE = {
  running: [
    'MigrateInstance',
    'MigrateInstance',
    'MigrateInstance',
    'SuspendInstance',
    'PauseInstance',
    'TakeSnapshot',
    'RestartInstance',
    'StopInstance',
  ],
  paused: ['UnpauseInstance', 'SuspendInstance'],
  suspended: ['ResumeInstance', 'ResumeInstance', 'MigrateInstance'],
  migrating: ['CancelMigration', 'StopInstance', 'DestroyInstance'],
  stopped: ['StartInstance', 'StartInstance', 'RevertSnapshot', 'DeleteSnapshot', 'MigrateInstance', 'DestroyInstance'],
  held: ['StartInstance'],
  broken: ['StartInstance', 'StopInstance'],
} as const satisfies Partial<Record<InstanceState, readonly InstanceCommand[]>>;

type Choice = (typeof COMMANDS_BY_STATE)[keyof typeof COMMANDS_BY_STATE][number];

const commandsIn: Partial<Record<InstanceState, readonly Choice[]>> = COMMANDS_BY_STATE;
const ALL_COMMANDS = Object.values(COMMANDS_BY_STATE).flat();

const project = DEFAULT_PROJECT;

export function createInstance({ random }: World, name: string): Command {
  const ha = random.chance(0.6);
  const storage = ha ? 'shared' : random.pick(POOLS);
  const failover = { ha, priority: random.between(0, 2), retryBroken: random.chance(0.9) };
  const disks = random.chance(0.3) ? [{ name: 'data', sizeMiB: 8 }] : [];
  const request = {
    name,
    ...FROM_IMAGE,
    disks,
    cores: random.pick([1, 1, 2, 3]),
    maxMemoryMiB: 1024,
    storage,
    ...failover,
  } as const;
  return { type: 'CreateInstances', project, request };
}

type Changes = Command<'ChangeInstance'>['changes'];

/** Some can be applied live, and some wait for the next boot. */
const otherHardware = ({ random }: World, { spec }: Instance): Changes =>
  random.pick<Changes>([
    { cores: spec.cores + 1 },
    { cores: Math.max(1, spec.cores - 1) },
    { memoryMiB: random.pick([256, 384, 512, 600]) },
    { addNics: [{}] },
    { removeNics: spec.nics.length === 0 ? [] : [random.pick(spec.nics).mac] },
  ]);

export function useInstance(world: World): Command {
  const { random, log } = world;
  const name = random.pick(INSTANCE_NAMES);
  const [instance] = log.truth.instances.named(name, project);
  if (!instance) return createInstance(world, name);
  if (random.chance(0.04))
    return { type: 'ChangeInstance', project, instance: name, changes: { ha: !instance.spec.ha } };
  if (random.chance(0.2))
    return { type: 'ChangeInstance', project, instance: name, changes: otherHardware(world, instance) };
  const type = random.pick((random.chance(0.9) ? commandsIn[instance.state] : undefined) ?? ALL_COMMANDS);
  const storage = random.chance(0.2) ? random.pick(POOLS) : undefined;
  const options = { snapshot: 's', force: random.chance(0.3), memory: random.chance(0.4), storage };
  return { type, project, instance: name, ...options };
}
