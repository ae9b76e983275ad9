// Promise 4, for `ha`: an instance that should run does, if a live host has room. This holds with a host still dead.
import { heldSpecOf, type Instance } from '#libs/domain';
import { HOST_SIZE } from '../host/agent';
import type { World } from '../world/world';
import { type Check, guestsOf, instancesOf } from './check';

export const guestsFailOver = (world: World): Check => ({ whatIsUnsettled: () => whoIsStranded(world) });

export function whoIsStranded(world: World): string | undefined {
  const stranded = instancesOf(world).find(
    (instance) =>
      isOwedAGuest(world, instance) &&
      !guestsOf(world, instance.id).some(({ isInUse }) => isInUse) &&
      hasRoomFor(world, instance),
  );
  return stranded && `${stranded.spec.name} runs nowhere, though there is room (${stranded.reason ?? stranded.state})`;
}

/** A job on its disks may be waiting for the dead host, which only an operator can give up. */
function isOwedAGuest(world: World, { spec, goal, state, run, job }: Instance): boolean {
  if (goal !== 'running' || state === 'held' || (state === 'broken' && !spec.retryBroken)) return false;
  return run ? run.guarded : spec.ha && (!job || world.machineOf(job.host).isOn);
}

/** Cores are all that the workload runs short of. */
export const hasRoomFor = (
  { machines, log: { truth } }: World,
  instance: Instance,
  only: string | null = null,
): boolean =>
  machines.some(
    ({ name, isOn }) =>
      isOn &&
      (only ?? name) === name &&
      !truth.hosts.named(name)[0]?.cordoned &&
      truth.instances.on(name).cores + (instance.memory ? heldSpecOf(instance) : instance.spec).cores <=
        HOST_SIZE.cores,
  );
