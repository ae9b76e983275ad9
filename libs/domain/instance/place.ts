import { describeMisfits, findMisfits } from '#libs/placement';
import type { Cluster } from '../cluster';
import { accept, type Context, type Decision, isRefused, refuse } from '../decision';
import { findHost } from '../host/find';
import { demandOf, roomOf } from './demand';
import { wrongState } from './find';
import { hostedStep, newRun } from './hosted';
import { awaitsHost, withHost } from './instance';

export type PlaceInstance = Readonly<{ instance: string; host: string }>;

export function placeInstance(cluster: Cluster, command: PlaceInstance, { newId }: Context): Decision {
  const instance = cluster.instances.get(command.instance);
  if (!instance) return refuse('not-found', `there is no instance "${command.instance}"`);
  if (!awaitsHost(instance)) return wrongState(instance, 'be placed', 'waiting for a host');
  const host = findHost(cluster, command.host);
  if (isRefused(host)) return host;
  // The scheduler chose from a replica, which may lag behind the writer.
  const misfits = findMisfits(roomOf(cluster, host), demandOf(cluster, instance));
  if (misfits.length > 0) return refuse('no-room', `${host.name}: ${describeMisfits(misfits)}`);
  const visited = withHost(instance.visited, host.name);
  const run = newRun(newId(), host.name, instance.spec.ha);
  return accept([hostedStep(cluster, 'instance.placed', instance, { run, visited })]);
}
