import { fits } from './filters';
import type { Demand, Room } from './room';

/** Flavors count together: `vm:qemu` is of the type `vm`. */
export const typeOfRole = (role: string): string => role.replace(/:.*/, '');

/** Of the hosts that fit, the one with the fewest instances of this type. A tie goes to the lowest `order`. */
export function chooseRefuge(rooms: Iterable<Room>, demand: Demand, countOn: (room: Room) => number): Room | undefined {
  let best: Readonly<{ room: Room; count: number }> | undefined;
  for (const room of rooms) {
    if (!fits(room, demand)) continue;
    const count = countOn(room);
    if (!best || count < best.count || (count === best.count && room.order < best.room.order)) best = { room, count };
  }
  return best?.room;
}
