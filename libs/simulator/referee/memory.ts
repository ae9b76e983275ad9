// Promise 6: drover never destroys what it does not know, and never forgets what it has not seen end.
import assert from 'node:assert';
import { type ClusterEvent, filesOf, idOf, isEventOf } from '#libs/domain';
import type { World } from '../world/world';
import { type Check, guestsOf, instancesOf } from './check';

export const nothingIsForgotten = (world: World): Check => ({
  see(observation) {
    if (observation.kind === 'logged') checkEvent(world, observation.event);
    if (observation.kind !== 'purged') return;
    const owner = instancesOf(world).find((instance) => filesOf(instance).some(({ id }) => id === observation.file));
    assert(!owner, `promise 6: ${observation.file} was deleted, though ${owner?.spec.name ?? ''} has it`);
  },
  whatIsUnsettled() {
    const owned = new Set(instancesOf(world).flatMap((instance) => filesOf(instance).map(({ id }) => id)));
    const folders = [world.storage.files, ...world.machines.map(({ localFiles }) => localFiles)];
    const litter = folders.flatMap((files) => [...files]).find((file) => !owned.has(file));
    return litter && `the file ${litter} belongs to nothing`;
  },
});

function checkEvent(world: World, event: ClusterEvent): void {
  if (!isEventOf('instance', event)) return;
  const { name, reason } = event.data;
  assert(!reason?.includes('is missing'), `promise 6: ${name} has lost a file: ${reason ?? ''}`);
  if (event.type !== 'instance.destroyed') return;
  const hasGuest = guestsOf(world, idOf(event.stream)).some(({ isLive }) => isLive);
  assert(!hasGuest, `promise 6: ${name} is forgotten while it has a guest`);
}
