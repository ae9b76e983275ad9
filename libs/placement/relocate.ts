import { findMisfits, fits } from './filters';
import { type SiblingCount, SiblingTally } from './siblings';
import { summarizeVerdicts } from './misfit';
import { afterPlacing, type Demand, type Room } from './room';

/** Flavors count together: `vm:qemu` is of the type `vm`. */
export const typeOfRole = (role: string): string => (role.includes(':') ? role.slice(0, role.indexOf(':')) : role);

/** Of the hosts that fit, the one with the fewest siblings, then the fewest of this type, then the lowest `order`. */
export function chooseNewHost(
  rooms: Iterable<Room>,
  demand: Demand,
  countOn: (room: Room) => number,
  siblingsOn: SiblingCount = () => 0,
): Room | undefined {
  let best: Readonly<{ room: Room; count: number; siblings: number }> | undefined;
  for (const room of rooms) {
    const count = countOn(room);
    const siblings = siblingsOn(room.name);
    const isBetter = !best || (siblings - best.siblings || count - best.count || room.order - best.room.order) < 0;
    if (isBetter && fits(room, demand)) best = { room, count, siblings };
  }
  return best?.room;
}

export type NoNewHost = Readonly<{ code: 'no-other-host' } | { code: 'no-room-elsewhere'; obstacles: string }>;

export function whyNoNewHost(rooms: readonly Room[], demand: Demand): NoNewHost {
  if (rooms.length === 0) return { code: 'no-other-host' };
  const verdicts = rooms.map((room) => ({ host: room.name, misfits: findMisfits(room, demand) }));
  return { code: 'no-room-elsewhere', obstacles: summarizeVerdicts(verdicts) };
}

export type Movable = Readonly<{ priority: number; demand: Demand; siblingKey?: string | null }>;

export type Relocation<T> = Readonly<{ movable: T } & ({ to: string } | { to: null; reason: NoNewHost })>;

/**
 * Where each would go, in the order of placing: the highest priority first, and equals as they are given. One
 * that fits nowhere does not hold up the rest. `countOn` says how many instances of a type a host has already.
 */
export function planRelocation<T extends Movable>(
  movables: readonly T[],
  offered: readonly Room[],
  countOn: (host: string, type: string) => number,
  siblings = new SiblingTally(() => 0),
): Relocation<T>[] {
  let rooms = offered;
  const counts = new Map<string, Map<string, number>>();
  // Asking every host for its reasons is slow, and the guests of one host are mostly alike.
  const refusals = new Map<string, NoNewHost>();
  return movables
    .toSorted((a, b) => b.priority - a.priority)
    .map((movable) => {
      const { demand } = movable;
      const key = JSON.stringify(demand);
      const type = typeOfRole(demand.needs.role);
      const tally = counts.get(type) ?? new Map(rooms.map(({ name }) => [name, countOn(name, type)]));
      counts.set(type, tally);
      const countIn = ({ name }: Room): number => tally.get(name) ?? 0;
      const room = refusals.has(key)
        ? undefined
        : chooseNewHost(rooms, demand, countIn, siblings.of(movable.siblingKey));
      if (!room) {
        const reason = refusals.get(key) ?? whyNoNewHost(rooms, demand);
        refusals.set(key, reason);
        return { movable, to: null, reason };
      }
      rooms = rooms.map((each) => afterPlacing(each, demand, room));
      tally.set(room.name, countIn(room) + 1);
      siblings.add(movable.siblingKey, room.name);
      return { movable, to: room.name };
    });
}
