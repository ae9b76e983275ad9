import { findMisfits, fits } from './filters';
import { summarizeVerdicts } from './misfit';
import { type Demand, occupy, type Room } from './room';

/** Flavors count together: `vm:qemu` is of the type `vm`. */
export const typeOfRole = (role: string): string => role.replace(/:.*/, '');

/** Of the hosts that fit, the one with the fewest instances of this type. A tie goes to the lowest `order`. */
export function chooseRefuge(rooms: Iterable<Room>, demand: Demand, countOn: (room: Room) => number): Room | undefined {
  let best: Readonly<{ room: Room; count: number }> | undefined;
  for (const room of rooms) {
    const count = countOn(room);
    const isBetter = !best || count < best.count || (count === best.count && room.order < best.room.order);
    if (isBetter && fits(room, demand)) best = { room, count };
  }
  return best?.room;
}

export function whyNoRefuge(rooms: readonly Room[], demand: Demand): string {
  if (rooms.length === 0) return 'there is no other host';
  const verdicts = rooms.map((room) => ({ host: room.name, misfits: findMisfits(room, demand) }));
  return `no other host fits. ${summarizeVerdicts(verdicts)}`;
}

export type Refugee = Readonly<{ priority: number; demand: Demand }>;

export type Relocation<T> = Readonly<{ refugee: T } & ({ to: string } | { to: null; reason: string })>;

/**
 * Where each would go, in the order of placing: the highest priority at the start, and equals as they are given. One
 * that fits nowhere does not hold up the rest. `countOn` says how many instances of a type a host has already.
 */
export function planRelocation<T extends Refugee>(
  refugees: readonly T[],
  offered: readonly Room[],
  countOn: (host: string, type: string) => number,
): Relocation<T>[] {
  const rooms = [...offered];
  const counts = new Map<string, Map<string, number>>();
  // Asking every host for its reasons is slow, and the guests of one host are mostly alike.
  const refusals = new Map<string, string>();
  return refugees
    .toSorted((a, b) => b.priority - a.priority)
    .map((refugee) => {
      const { demand } = refugee;
      const key = JSON.stringify(demand);
      const type = typeOfRole(demand.needs.role);
      const tally = counts.get(type) ?? new Map(rooms.map(({ name }) => [name, countOn(name, type)]));
      counts.set(type, tally);
      const countIn = ({ name }: Room): number => tally.get(name) ?? 0;
      const room = refusals.has(key) ? undefined : chooseRefuge(rooms, demand, countIn);
      if (!room) {
        const reason = refusals.get(key) ?? whyNoRefuge(rooms, demand);
        refusals.set(key, reason);
        return { refugee, to: null, reason };
      }
      rooms[rooms.indexOf(room)] = occupy(room, demand);
      tally.set(room.name, countIn(room) + 1);
      return { refugee, to: room.name };
    });
}
