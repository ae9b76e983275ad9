import { describeMisfits, findMisfits, fits } from '#libs/placement';
import { isRefused, notFound, refuse } from '../../basics/refusal';
import { accept, type Cluster, type Context, type Decision } from '../../cluster';
import type { StepFact } from '../../entities/instance/events';
import { awaitsHost, type Instance, type InstanceStatus, type Run } from '../../entities/instance/instance';
import { findHost } from '../hosts/find';
import { demandOf, roomOf } from '../placement/demand';
import { appliedOn } from '../placement/hardware';
import { newRun, stepWithRun } from '../runs/with-run';
import { wrongState } from './find';

export type PlaceInstance = Readonly<{ instance: string; host: string }>;

export function placeInstance(cluster: Cluster, command: PlaceInstance, { newId }: Context): Decision {
  const instance = cluster.instances.get(command.instance);
  if (!instance) return notFound('instance', command.instance);
  if (!awaitsHost(instance)) return wrongState(instance, 'be placed', 'waiting for a host');
  const host = findHost(cluster, command.host);
  if (isRefused(host)) return host;
  // The scheduler chose from a replica, which may lag behind the writer.
  const room = roomOf(cluster, host);
  const demand = demandOf(cluster, instance);
  if (!fits(room, demand)) return refuse('no-room', `${host.name}: ${describeMisfits(findMisfits(room, demand))}`);
  return accept([placed(cluster, instance, newRun(newId(), host.name, instance.spec.ha))]);
}

type Changes = Partial<InstanceStatus>;

export function placed(cluster: Cluster, instance: Instance, run: Run, changes: Changes = {}): StepFact {
  const { memory = instance.memory } = changes;
  const applied = memory
    ? {}
    : { ...appliedOn(cluster, instance, run.host), ...(instance.applied && { applied: null }) };
  return stepWithRun(cluster, 'instance.placed', instance, { ...changes, ...applied, run });
}
