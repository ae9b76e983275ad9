// Where each NIC sits. It keeps its place for life, so one that goes renames no other.
import type { Nic } from './instance-spec';

export const MAX_NICS = 8;
export const MAX_SUBNETS = 64;

/**
 * `number` names it: `nic:1` among the devices, and `eth1` in the seed. On a `user` network it has a subnet to itself,
 * and `subnet` counts those from 10.0.2.0/24.
 */
export type NicPlace = Readonly<{ mac: string; number: number; subnet: number | null }>;

function lowestBeside(taken: readonly (number | null | undefined)[]): number {
  let free = 0;
  while (taken.includes(free)) free += 1;
  return free;
}

/** QEMU tells its `user` networks apart by the order in which they were made, so a new one follows all others. */
function nextSubnet(taken: readonly (number | null | undefined)[]): number {
  const next = Math.max(-1, ...taken.map((subnet) => subnet ?? -1)) + 1;
  return next < MAX_SUBNETS ? next : lowestBeside(taken);
}

/** A NIC that stands where one with another MAC stood takes over its place, as those of a clone do. */
export function placeNics<Each extends Pick<Nic, 'mac'>>(
  nics: readonly Each[],
  kept: readonly NicPlace[],
  isOnUserNetwork: (nic: Each) => boolean,
): NicPlace[] {
  const vacated = (place: NicPlace | undefined): NicPlace | undefined =>
    nics.some(({ mac }) => mac === place?.mac) ? undefined : place;
  const old = nics.map(({ mac }, index) => kept.find((place) => place.mac === mac) ?? vacated(kept[index]));
  const places: NicPlace[] = [];
  for (const [index, nic] of nics.entries()) {
    const taken = (key: 'number' | 'subnet'): (number | null | undefined)[] =>
      [...old, ...places].map((place) => place?.[key]);
    const number = old[index]?.number ?? lowestBeside(taken('number'));
    places.push({
      mac: nic.mac,
      number,
      subnet: isOnUserNetwork(nic) ? (old[index]?.subnet ?? nextSubnet(taken('subnet'))) : null,
    });
  }
  return places;
}
