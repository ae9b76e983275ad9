import type { Command } from '#libs/domain';
import type { SimulatedCluster } from '../cluster';
import type { World } from '../world/world';
import { createInstance, INSTANCE_NAMES, useInstance } from './instances';
import { changeSettings, maintainHost } from './maintenance';
import { importMachine, useTrashOrJob, useVolume } from './volumes';

/** Looks at the cluster as it is, and chooses a user's next command. */
type Activity = (world: World) => Command;

/** Repeats each as often as it is to come up. */
export const weighted = (...activities: (readonly [Activity, number])[]): Activity[] =>
  activities.flatMap(([activity, weight]) => Array.from({ length: weight }, () => activity));

const WEIGHTED_CHOICES = weighted(
  [useInstance, 22],
  [(world) => useVolume(world, INSTANCE_NAMES), 8],
  [(world) => useTrashOrJob(world, INSTANCE_NAMES), 4],
  [(world) => importMachine(world, [...INSTANCE_NAMES, 'imported']), 2],
  [maintainHost, 3],
  [changeSettings, 1],
);

/** Busy users race with each other. Slow ones leave a guest alone for long enough to be failed over. */
export function scheduleWork({ world, operator }: SimulatedCluster, forMs: number): void {
  const { random, clock } = world;
  for (const name of INSTANCE_NAMES) if (random.chance(0.7)) operator.send(createInstance(world, name));
  const longestGapMs = random.pick([5000, 15_000, 30_000]);
  for (let at = 0; at < forMs; at += random.duration(1, longestGapMs))
    clock.after(at, () => operator.send(random.pick(WEIGHTED_CHOICES)(world)));
}
