// Groups: a logical id is one machine, whoever its member is, and a number names one member for ever.
import assert from 'node:assert';
import { disksOf, idOf, type Instance, isEventOf, isSame } from '#libs/domain';
import type { World } from '../world/world';
import { type Check, instancesOf } from './check';
import { ownerOf } from './members';

const seatOf = ({ member }: Instance): string | undefined =>
  member?.logicalId ? `${member.group}/${member.logicalId}` : undefined;

const extraDisksOf = (instance: Instance): string[] =>
  disksOf(instance).flatMap(({ id, exists }, index) => (index > 0 && exists ? id : []));

const outwardOf = ({ spec }: Instance): unknown => [spec.name, spec.nics.map(({ mac }) => mac)];

export function identitiesHold(world: World): Check {
  /** The latest member of each logical id, which may be destroyed. */
  const holders = new Map<string, Instance>();
  /** The logical id of every instance that has had one. */
  const seats = new Map<string, string>();
  const numbers = new Set<string>();

  function noteDestroyed(id: string): void {
    const seat = seats.get(id) ?? '';
    const holder = holders.get(seat);
    if (holder && ownerOf(world, holder)?.goal !== 'kept') holders.delete(seat);
  }

  function checkNew(instance: Instance): void {
    const { name } = instance.spec;
    const seat = seatOf(instance);
    if (seat === undefined) {
      const number = `${ownerOf(world, instance)?.id} ${name}`;
      assert(!numbers.has(number), `groups: the number of ${name} is used twice`);
      return void numbers.add(number);
    }
    assert(instancesOf(world).filter((each) => seatOf(each) === seat).length === 1, `groups: ${seat} has two members`);
    const predecessor = holders.get(seat);
    if (!predecessor) return;
    assert(isSame(outwardOf(predecessor), outwardOf(instance)), `groups: ${seat} has changed its name or MAC`);
    assert(isSame(extraDisksOf(predecessor), extraDisksOf(instance)), `groups: ${seat} has lost its extra disks`);
  }

  return {
    see(happening): void {
      if (happening.kind === 'purged')
        for (const [seat, holder] of holders)
          assert(!extraDisksOf(holder).includes(happening.file), `groups: an extra disk of ${seat} was deleted`);
      const seat = happening.kind === 'executes' ? seats.get(happening.guest.run.instance) : undefined;
      if (seat !== undefined) {
        const guests = world.machines.flatMap(({ guests }) => [...guests.values()]);
        const rivals = guests.filter(({ isInUse, run }) => isInUse && seats.get(run.instance) === seat);
        assert(rivals.length === 1, `groups: ${seat} has two guests`);
      }
      if (happening.kind !== 'logged' || !isEventOf('instance', happening.event)) return;
      const { type, stream } = happening.event;
      if (type === 'instance.destroyed') return noteDestroyed(idOf(stream));
      const instance = world.log.truth.instances.get(idOf(stream));
      if (!instance?.member) return;
      if (type === 'instance.created') checkNew(instance);
      const held = seatOf(instance);
      if (held === undefined) return;
      holders.set(held, instance);
      seats.set(instance.id, held);
    },
  };
}
