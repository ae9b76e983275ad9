import type { Capacity, Concern } from '#libs/contract';
import { type Cluster, type Host, HOST_STATES, hostState, INSTANCE_STATES, roomOf, standingOf } from '#libs/domain';

export function hostCounts(cluster: Cluster): Record<string, number> {
  const states = [...cluster.hosts.values()].map((host) => hostState(host, cluster.root));
  return Object.fromEntries(HOST_STATES.map((state) => [state, states.filter((each) => each === state).length]));
}

export const instanceCounts = ({ instances }: Cluster): Record<string, number> =>
  Object.fromEntries(
    INSTANCE_STATES.filter((state) => state !== 'destroyed').map((state) => [state, instances.count(state)]),
  );

export function capacityOf(cluster: Cluster): Capacity {
  const capacity = { cores: 0, usedCores: 0, memoryMiB: 0, usedMemoryMiB: 0 };
  for (const host of cluster.hosts.values()) {
    const { state, cores, freeCores, memoryMiB, freeMiB } = roomOf(cluster, host);
    if (state !== 'up') continue;
    capacity.cores += cores;
    capacity.usedCores += cores - freeCores;
    capacity.memoryMiB += memoryMiB;
    capacity.usedMemoryMiB += memoryMiB - freeMiB;
  }
  return capacity;
}

export function hostConcern(cluster: Cluster, host: Host): Concern | undefined {
  const concern = (detail: string): Concern => ({ kind: 'host', name: host.name, detail });
  const { name, profile } = host;
  switch (hostState(host, cluster.root)) {
    case 'up':
      return host.drain && standingOf(cluster, host, host.drain).state === 'blocked'
        ? concern('its drain is blocked')
        : undefined;
    case 'new':
      return concern('no agent has reported yet');
    case 'down':
      return concern(`silent; instances on it: ${cluster.instances.on(name).instances.size}`);
    case 'fenced':
      return concern('fenced, and not back yet');
    case 'version-mismatch':
      return concern(`its agent (${profile?.version ?? '?'}) does not work with drover ${cluster.root.release}`);
  }
}
