// The order of a guest's `user` networks in QEMU, which is all that tells them apart in saved or migrated memory.
//
// From 8.2 on, QEMU numbers them as they are made, and refuses memory with a number that it lacks. So each has the number
// of its subnet: a new NIC takes the next subnet, and a launch fills the gaps with spare networks.
//
// An earlier QEMU loads the state of them all into the one that was made first. Its DHCP server would then hold another
// NIC's lease, and give its own NIC a second address, which no forward reaches. So a spare goes first, and takes that.
import type { RunSpec } from '#libs/control';
import { nicPlacesOf, type Spare } from '../nics';

/** Those that QEMU is started with, and has no use for once the guest executes. The one that goes first has the subnet -1. */
export function sparesOf(spec: RunSpec, isBefore82: boolean): Spare[] {
  if (!spec.hardware) return [];
  const subnets = nicPlacesOf(spec).flatMap(({ subnet }) => subnet ?? []);
  const gaps = Array.from({ length: Math.max(0, ...subnets) }, (_, subnet) => subnet).filter(
    (subnet) => !subnets.includes(subnet),
  );
  const isLoaded = spec.incoming !== undefined || spec.resume !== undefined;
  const first = isBefore82 && isLoaded && subnets.length > 1 ? [-1] : [];
  return [...first, ...gaps].map((subnet) => ({ id: `spare${subnet + 1}`, subnet }));
}
