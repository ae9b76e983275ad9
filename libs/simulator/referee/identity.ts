// Groups: a logical id is one machine, whoever its member is, and a number names one member for ever.
import assert from 'node:assert';
import {
  type ClusterEvent,
  disksOf,
  type EventOf,
  idOf,
  type Instance,
  isEventOf,
  isSame,
  ROOT_DISK,
} from '#libs/domain';
import type { World } from '../world/world';
import { type Check, instancesOf } from './check';
import { ownerOf } from './members';

const seatOf = ({ member }: Instance): string | undefined =>
  member?.logicalId ? `${member.group}/${member.logicalId}` : undefined;

const extraDisksOf = ({ log }: World, instance: Instance): string[] =>
  disksOf(log.truth, instance).flatMap(({ id, made, shortName }) => (shortName !== ROOT_DISK && made ? id : []));

const outwardOf = ({ spec }: Instance): unknown => [spec.name, spec.nics.map(({ mac }) => mac)];

export function identitiesHold(world: World): Check {
  const register = new IdentityRegister(world);
  return {
    see(observation) {
      if (observation.kind === 'executes') register.executes(observation.guest.run.instance);
      if (observation.kind === 'logged') register.logged(observation.event);
    },
  };
}

class IdentityRegister {
  /** The latest member of each logical id, which may be destroyed. */
  private readonly holders = new Map<string, Instance>();
  /** The logical id of every instance that has had one. */
  private readonly seats = new Map<string, string>();
  /** The ids of each logical id's extra volumes, and of the member that had them last. */
  private readonly disks = new Map<string, string>();
  /** A volume's event comes before that of its instance, so it is judged at the end of their command. */
  private readonly unchecked: EventOf<'volume'>[] = [];
  private readonly numbers = new Set<string>();

  constructor(private readonly world: World) {}

  /** While its group keeps a logical id, its extra disks go from member to member and nowhere else. */
  private checkVolume({ stream, data }: EventOf<'volume'>): void {
    const id = idOf(stream);
    const seat = this.disks.get(id);
    if (seat !== undefined && this.holders.has(seat))
      assert(this.seats.get(data.instance ?? '') === seat, `groups: ${seat} has lost an extra disk`);
    else this.disks.delete(id);
    const holder = this.world.log.truth.instances.get(data.instance ?? '');
    const own = holder && seatOf(holder);
    if (own && extraDisksOf(this.world, holder).includes(id)) this.disks.set(id, own);
  }

  executes(instance: string): void {
    const seat = this.seats.get(instance);
    if (seat === undefined) return;
    const rivals = this.world.guests.filter(({ isInUse, run }) => isInUse && this.seats.get(run.instance) === seat);
    assert(rivals.length === 1, `groups: ${seat} has two guests`);
  }

  logged(event: ClusterEvent): void {
    if (isEventOf('volume', event)) this.unchecked.push(event);
    if (isEventOf('instance', event)) this.checkInstance(event);
    if (event.command.last) for (const each of this.unchecked.splice(0)) this.checkVolume(each);
  }

  private checkInstance(event: EventOf<'instance'>): void {
    const id = idOf(event.stream);
    if (event.type === 'instance.destroyed') return this.noteDestroyed(id);
    const instance = this.world.log.truth.instances.get(id);
    if (!instance?.member) return;
    if (event.type === 'instance.created') this.checkNew(instance);
    const seat = seatOf(instance);
    if (seat === undefined) return;
    this.holders.set(seat, instance);
    this.seats.set(id, seat);
  }

  private noteDestroyed(id: string): void {
    const seat = this.seats.get(id) ?? '';
    const holder = this.holders.get(seat);
    if (holder && ownerOf(this.world, holder)?.goal !== 'kept') this.holders.delete(seat);
  }

  private checkNew(instance: Instance): void {
    const { world, numbers } = this;
    const { name } = instance.spec;
    const seat = seatOf(instance);
    if (seat === undefined) {
      const number = `${ownerOf(world, instance)?.id} ${name}`;
      assert(!numbers.has(number), `groups: the number of ${name} is used twice`);
      return void numbers.add(number);
    }
    assert(instancesOf(world).filter((each) => seatOf(each) === seat).length === 1, `groups: ${seat} has two members`);
    const predecessor = this.holders.get(seat);
    if (!predecessor) return;
    assert(isSame(outwardOf(predecessor), outwardOf(instance)), `groups: ${seat} has changed its name or MAC`);
  }
}
