import type { Capacity } from '#libs/contract';
import {
  type Cluster,
  type Instance,
  type InstanceState,
  HOST_STATES,
  hostState,
  INSTANCE_STATES,
  roomOf,
} from '#libs/domain';

export function hostCounts(cluster: Cluster): Record<string, number> {
  const states = [...cluster.hosts.values()].map((host) => hostState(host, cluster.root));
  return Object.fromEntries(HOST_STATES.map((state) => [state, states.filter((each) => each === state).length]));
}

const byState = (count: (state: InstanceState) => number): Record<string, number> =>
  Object.fromEntries(INSTANCE_STATES.filter((state) => state !== 'destroyed').map((state) => [state, count(state)]));

export const instanceCounts = ({ instances }: Cluster): Record<string, number> =>
  byState((state) => instances.count(state));

export const countStates = (instances: readonly Instance[]): Record<string, number> =>
  byState((state) => instances.filter((instance) => instance.state === state).length);

export function capacityOf(cluster: Cluster): Capacity {
  const capacity = { cores: 0, usedCores: 0, memoryMiB: 0, usedMemoryMiB: 0 };
  for (const host of cluster.hosts.values()) {
    const { state, cordoned, cores, freeCores, memoryMiB, freeMiB } = roomOf(cluster, host);
    if (state !== 'up') continue;
    // What a cordoned host has left is no room for anything.
    capacity.cores += cordoned ? cores - freeCores : cores;
    capacity.usedCores += cores - freeCores;
    capacity.memoryMiB += cordoned ? memoryMiB - freeMiB : memoryMiB;
    capacity.usedMemoryMiB += memoryMiB - freeMiB;
  }
  return capacity;
}
