// A restore adopts what the hosts really run, and kills and deletes nothing.
import assert from 'node:assert';
import { disksOf, isEnding } from '#libs/domain';
import type { Guest } from '../host/guest';
import type { World } from '../world/world';
import { type Check, guestsOf, instancesOf } from './check';

/** It learns what is worth keeping from the log as it is now, so it must be made just before that is shortened. */
export function restoreKeepsAll(world: World): Check {
  // A group may replace its members at any time, and one that is on its way somewhere may end as it would have.
  const kept = instancesOf(world).filter(({ goal, member }) => goal !== 'destroyed' && !member);
  const disks = new Set(kept.flatMap((instance) => disksOf(world.log.truth, instance).map(({ disk }) => disk)));
  const guests = kept.flatMap(({ id, run }) =>
    run && !isEnding(run) && run.want !== 'suspended'
      ? guestsOf(world, id).filter((guest) => guest.run.run === run.id && guest.isInUse)
      : [],
  );
  const isListed = ({ run, machine }: Guest): boolean => {
    const logged = world.log.truth.instances.get(run.instance)?.run;
    return logged?.id === run.run && logged.host === machine.name;
  };
  return {
    see(observation) {
      if (observation.kind === 'purged') assert(!disks.has(observation.file), `a restore deleted ${observation.file}`);
      if (observation.kind === 'stopped' || observation.kind === 'died')
        assert(!guests.includes(observation.guest), `a restore killed ${observation.guest.run.spec.name}`);
    },
    whatIsUnsettled() {
      if (world.log.truth.root.recovering) return 'it is still recovering';
      const lost = world.guests.find((guest) => guest.isLive && !isListed(guest));
      return lost && `the log does not have ${lost.run.spec.name} on ${lost.machine.name}`;
    },
  };
}
