// A volume never has two writers, no guest goes back to an old copy of one, and its data goes only by a logged purge.
import assert from 'node:assert';
import type { DiskSpec } from '#libs/control';
import { type ClusterEvent, idOf, isEventOf, isImport, type Job, stagingIdOf } from '#libs/domain';
import { Guest } from '../host/guest';
import { World } from '../world/world';
import { type Check, isOfBootTest } from './check';

export function volumesAreKept(world: World): Check {
  const outdated = new Set<string>();
  /** The volumes that a guest has written to. */
  const written = new Set<string>();
  const checkOpened = (guest: Guest, disks: readonly DiskSpec[]): void => {
    for (const { id, volume } of disks) {
      if (!volume) continue;
      const hasIt = ({ isInUse, run }: Guest): boolean =>
        isInUse && run.spec.disks.some((disk) => disk.volume?.id === volume.id);
      assert(
        world.guests.filter((each) => each !== guest).every((each) => !hasIt(each)),
        `volumes: ${volume.name} has two writers`,
      );
      assert(!outdated.has(id), `volumes: ${volume.name} was opened without its latest writes`);
      if (guest.run.spec.driver !== 'sim') written.add(volume.id);
    }
  };
  const trashed = new Set<string>();
  const checkEvent = (event: ClusterEvent): void => {
    if (event.type === 'job.failed')
      assert(!event.data.reason?.includes('is missing'), `volumes: ${event.data.reason ?? ''}`);
    if (!isEventOf('volume', event)) return;
    const id = idOf(event.stream);
    if (event.type === 'volume.trashed') trashed.add(id);
    if (event.type === 'volume.restored') trashed.delete(id);
    // An instant restore in place has given it a blank disk, and its data to another volume.
    if (event.data.status.behind && event.data.status.visited.length === 0) written.delete(id);
    // Nobody here asks to skip the trash.
    if (event.type === 'volume.destroyed' && written.has(id) && !isOfBootTest(event.data.name))
      assert(trashed.has(id), `volumes: ${event.data.name} was deleted without going through the trash`);
  };
  return {
    see(observation) {
      if (observation.kind === 'outdated') outdated.add(observation.file);
      if (observation.kind === 'executes') checkOpened(observation.guest, observation.guest.run.spec.disks);
      if (observation.kind === 'opened') checkOpened(observation.guest, observation.disks);
      if (observation.kind === 'logged') checkEvent(observation.event);
    },
    whatIsUnsettled() {
      const [job] = world.log.truth.jobs.running;
      if (job) return `the ${job.kind} of ${job.subject.name} has not ended`;
      const folders = [world.storage.files, ...world.machines.map(({ disks }) => disks.localFiles)];
      const isStaged = ({ id }: Job): boolean => folders.some((folder) => folder.has(stagingIdOf(id)));
      const littered = [...world.log.truth.jobs.values()].filter(isImport).find(isStaged);
      return littered && `the files of the import ${littered.id} are left behind`;
    },
  };
}
