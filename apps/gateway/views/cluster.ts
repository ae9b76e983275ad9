import type { Capacity, Concern } from '#libs/contract';
import {
  type Cluster,
  type Host,
  type Instance,
  type InstanceState,
  HOST_STATES,
  hostState,
  INSTANCE_STATES,
  roomOf,
  standingOf,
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
    const { state, cores, freeCores, memoryMiB, freeMiB } = roomOf(cluster, host);
    if (state !== 'up') continue;
    capacity.cores += cores;
    capacity.usedCores += cores - freeCores;
    capacity.memoryMiB += memoryMiB;
    capacity.usedMemoryMiB += memoryMiB - freeMiB;
  }
  return capacity;
}

export function hostConcern(cluster: Cluster, host: Host, fence: string | null): Concern | undefined {
  const concern = (detail: string): Concern => ({ kind: 'host', name: host.name, detail });
  const { name, profile } = host;
  const held = cluster.instances.on(name).instances.size;
  if (host.awaited) return concern('it has yet to say what it runs, since the log was restored');
  switch (hostState(host, cluster.root)) {
    case 'up':
      if (host.drain && standingOf(cluster, host, host.drain).state === 'blocked')
        return concern('its drain is blocked');
      return profile?.fencingFault ? concern(`it takes no ha instances: ${profile.fencingFault}`) : undefined;
    case 'new':
      return concern('no agent has reported yet');
    case 'down':
      return concern(`silent; instances on it: ${held}${fence === null ? '' : `; ${fence}`}`);
    case 'fenced':
      return concern(
        `fenced, and not back yet${held > 0 ? `; instances that wait for it, or for your fence: ${held}` : ''}`,
      );
    case 'version-mismatch':
      return concern(`its agent (${profile?.version ?? '?'}) does not work with drover ${cluster.root.release}`);
  }
}
