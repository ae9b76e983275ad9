// Promise 2: an instance never runs twice, and a host never gets more than it has room for.
import assert from 'node:assert';
import { type ClusterEvent, idOf, isEventOf } from '#libs/domain';
import { HOST_SIZE } from '../host/agent';
import type { Guest } from '../host/guest';
import type { World } from '../world/world';
import { type Check, guestsOf } from './check';

export const nothingRunsTwice = (world: World): Check => ({
  see(observation) {
    if (observation.kind === 'executes') checkAlone(world, observation.guest);
    if (observation.kind === 'logged') checkRoom(world, observation.event);
  },
});

/** A paused guest counts, since it would go on from memory that no longer matches its disks. */
function checkAlone(world: World, { run }: Guest): void {
  const hosts = guestsOf(world, run.instance).flatMap((guest) => (guest.isInUse ? guest.machine.name : []));
  assert(hosts.length === 1, `promise 2: ${run.spec.name} executes on ${hosts.join(' and ')}`);
}

/** An adopted guest is there whether it fits or not, so it is what drover gives a host that must fit. */
function checkRoom({ log: { truth } }: World, event: ClusterEvent): void {
  if (!isEventOf('instance', event)) return;
  const { run, migration } = truth.instances.get(idOf(event.stream)) ?? {};
  const given = event.type === 'instance.placed' ? run : event.type === 'instance.migrating' ? migration?.target : null;
  if (!given) return;
  const { cores, memoryMiB } = truth.instances.on(given.host);
  assert(cores <= HOST_SIZE.cores && memoryMiB <= HOST_SIZE.memoryMiB, `promise 2: ${given.host} is overfull`);
}
