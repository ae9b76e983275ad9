// An instance's spec is what is wanted. Its run, or its saved memory, may have other hardware until a live change or the
// next boot. The record holds just the fields that differ, so most instances have none.
import { type InstanceSpec, MACHINE_FIELDS, type MachineValues, pick } from '#libs/instance-fields';
import { without } from '../../basics/dictionary';
import { differences, isSame } from '../../basics/differences';
import type { Instance } from './instance';

type Built = Pick<Instance, 'spec' | 'applied'>;

/** What the guest has. That is its spec, unless a change is pending. */
export const appliedSpecOf = ({ spec, applied }: Built): InstanceSpec => (applied ? { ...spec, ...applied } : spec);

/** The record for a guest that has `has`, and is wanted as `spec`. */
export const appliedBeside = (spec: InstanceSpec, has: MachineValues): MachineValues | null =>
  differences<MachineValues>(spec, pick(has, MACHINE_FIELDS));

const distinct = <Item>(items: readonly Item[]): Item[] =>
  items.filter((item, index) => items.findIndex((other) => isSame(item, other)) === index);

/**
 * What it holds of its host, its quota and its networks: all that it wants, has, or is being given just now. So room is
 * taken at the decision, and comes back only once the guest has let go.
 */
export function heldSpecOf({ spec, applied, run }: Built & Pick<Instance, 'run'>): InstanceSpec {
  if (!applied && !run?.change) return spec;
  const all = [spec, applied ?? {}, run?.change?.value ?? {}];
  return {
    ...spec,
    cores: Math.max(...all.map(({ cores = 0 }: MachineValues) => cores)),
    memoryMiB: Math.max(...all.map(({ memoryMiB = 0 }: MachineValues) => memoryMiB)),
    nics: distinct(all.flatMap(({ nics = [] }: MachineValues) => nics)),
    forwards: distinct(all.flatMap(({ forwards = [] }: MachineValues) => forwards)),
  };
}

/** What a host must build and have room for, to take the guest over as it is. */
export function carriedSpecOf(instance: Built & Pick<Instance, 'run'>): InstanceSpec {
  if (!instance.applied && !instance.run?.change) return instance.spec;
  const { cores, memoryMiB, forwards } = heldSpecOf(instance);
  return { ...appliedSpecOf(instance), ...instance.run?.change?.value, cores, memoryMiB, forwards };
}

/**
 * What is left of the record without a run. Forwards are the host's, and a port that was taken meanwhile must not cost a
 * guest its memory. So a resume opens those that are wanted, unless they may need a NIC that it has yet to get.
 */
export function appliedAtRest(applied: MachineValues, hasMemory: boolean): MachineValues | null {
  const kept = applied.nics ? applied : without(applied, 'forwards');
  return hasMemory && Object.keys(kept).length > 0 ? kept : null;
}
