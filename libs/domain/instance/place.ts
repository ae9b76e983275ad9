import { describeMisfits, findMisfits, fits } from '#libs/placement';
import type { Cluster } from '../cluster';
import { accept, type Context, type Decision, isRefused, refuse } from '../decision';
import { appliedOn } from '../hardware/apply';
import { findHost } from '../host/find';
import { demandOf, roomOf } from './demand';
import type { StepFact } from './events';
import { wrongState } from './find';
import { hostedStep, newRun } from './hosted';
import { awaitsHost, type Instance, type InstanceStatus, type Run, withHost } from './instance';

export type PlaceInstance = Readonly<{ instance: string; host: string }>;

export function placeInstance(cluster: Cluster, command: PlaceInstance, { newId }: Context): Decision {
  const instance = cluster.instances.get(command.instance);
  if (!instance) return refuse('not-found', `there is no instance "${command.instance}"`);
  if (!awaitsHost(instance)) return wrongState(instance, 'be placed', 'waiting for a host');
  const host = findHost(cluster, command.host);
  if (isRefused(host)) return host;
  // The scheduler chose from a replica, which may lag behind the writer.
  const room = roomOf(cluster, host);
  const demand = demandOf(cluster, instance);
  if (!fits(room, demand)) return refuse('no-room', `${host.name}: ${describeMisfits(findMisfits(room, demand))}`);
  return accept([placed(cluster, instance, newRun(newId(), host.name, instance.spec.ha))]);
}

export function placed(
  cluster: Cluster,
  instance: Instance,
  run: Run,
  changes: Partial<InstanceStatus> = {},
): StepFact {
  const { memory = instance.memory } = changes;
  const applied = memory ? {} : appliedOn(cluster, instance, run.host);
  const visited = withHost(instance.visited, run.host);
  return hostedStep(cluster, 'instance.placed', instance, {
    ...changes,
    ...applied,
    ...(instance.builtDisks && { builtDisks: null }),
    run,
    visited,
  });
}
