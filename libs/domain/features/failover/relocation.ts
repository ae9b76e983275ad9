// Where the guests of lost hosts go. The fence carries out this plan and the forecast shows it, so the two cannot differ.
import { type Movable, planRelocation, type Relocation, type Room } from '#libs/placement';
import type { Cluster } from '../../cluster';
import type { Host } from '../../entities/host/host';
import type { Instance, InstanceStatus } from '../../entities/instance/instance';
import { siblingKeyOf } from '../../entities/instance/instances';
import { allRooms, demandOf, roomsWithout, siblingTallyOf } from '../placement/demand';

export type Evacuee = Movable & Readonly<{ instance: Instance; from: Host }>;

/** Nobody knows whether a lost resume executed, so it boots afresh. */
export const afterLossOf = ({ cpuPool }: Host): Pick<InstanceStatus, 'memory' | 'cpuPool' | 'failedOn'> => ({
  memory: null,
  cpuPool,
  failedOn: [],
});

/** Whether it is started elsewhere once its run's lease has lapsed. */
export const failsOver = ({ run, goal }: Instance): boolean => run?.guarded === true && goal === 'running';

/** The guests of these hosts that `moves` picks, oldest first. */
export const evacueesOf = (cluster: Cluster, hosts: readonly Host[], moves = failsOver): Evacuee[] =>
  hosts
    .flatMap((from) =>
      [...cluster.instances.on(from.name).instances.values()].filter(moves).map((instance) => ({
        instance,
        from,
        priority: instance.spec.priority,
        siblingKey: siblingKeyOf(instance),
        demand: demandOf(cluster, { ...instance, ...afterLossOf(from) }),
      })),
    )
    .sort((a, b) => a.instance.serial - b.instance.serial);

export type Moves = Relocation<Evacuee>[];

export function relocate(cluster: Cluster, evacuees: readonly Evacuee[], rooms: readonly Room[]): Moves {
  const countOn = (host: string, type: string): number => cluster.instances.on(host).types.get(type) ?? 0;
  return planRelocation(evacuees, rooms, countOn, siblingTallyOf(cluster));
}

export const relocateFrom = (cluster: Cluster, hosts: readonly Host[], evacuees: readonly Evacuee[]): Moves =>
  evacuees.length === 0 ? [] : relocate(cluster, evacuees, roomsWithout(allRooms(cluster), hosts));
