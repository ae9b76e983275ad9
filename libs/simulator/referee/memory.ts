// Promise 6: drover never destroys what it does not know, and never forgets what it has not seen end.
import assert from 'node:assert';
import { type ClusterEvent, filesOf, idOf, isEventOf, purgeIdsOf } from '#libs/domain';
import type { World } from '../world/world';
import { type Check, guestsOf, instancesOf } from './check';

export const nothingIsForgotten = (world: World): Check => ({
  see(observation) {
    if (observation.kind === 'logged') checkEvent(world, observation.event);
    if (observation.kind !== 'purged') return;
    assert(
      !ownedFiles(world).has(observation.file),
      `promise 6: ${observation.file} was deleted, though something has it`,
    );
    const user = world.guests.find(
      ({ isInUse, run }) => isInUse && run.spec.disks.some(({ id }) => id === observation.file),
    );
    assert(!user, `promise 6: ${observation.file} was deleted, though a guest has it open`);
  },
  whatIsUnsettled() {
    const owned = ownedFiles(world);
    const folders = [world.storage.files, ...world.machines.map(({ disks }) => disks.localFiles)];
    const litter = folders.flatMap((files) => [...files.keys()]).find((file) => !owned.has(file));
    return litter && `the file ${litter} belongs to nothing`;
  },
});

function ownedFiles(world: World): Set<string> {
  const volumes = [...world.log.truth.volumes.values()];
  return new Set([
    ...instancesOf(world).flatMap((instance) => filesOf(instance).map(({ id }) => id)),
    ...volumes.flatMap((volume) => [...purgeIdsOf(volume), ...(volume.movingTo ? [volume.movingTo.disk] : [])]),
  ]);
}

function checkEvent(world: World, event: ClusterEvent): void {
  if (!isEventOf('instance', event)) return;
  const { name, reason } = event.data;
  assert(!reason?.includes('is missing'), `promise 6: ${name} has lost a file: ${reason ?? ''}`);
  if (event.type !== 'instance.destroyed') return;
  const hasGuest = guestsOf(world, idOf(event.stream)).some(({ isLive }) => isLive);
  assert(!hasGuest, `promise 6: ${name} is forgotten while it has a guest`);
}
