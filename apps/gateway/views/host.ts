import type { HostView } from '#libs/contract';
import { type Cluster, type Host, hostState } from '#libs/domain';
import { isoTime } from './plain';

export function hostView(cluster: Cluster, host: Host, stale: boolean): HostView {
  const { profile } = host;
  const tenure = cluster.instances.on(host.name);
  return {
    id: host.id,
    name: host.name,
    state: hostState(host, cluster.root),
    cordoned: host.cordoned,
    stale,
    cores: profile?.cores ?? 0,
    coreRatio: profile?.coreRatio ?? 1,
    memoryMiB: profile?.memoryMiB ?? 0,
    usedCores: tenure.cores,
    usedMemoryMiB: tenure.memoryMiB,
    instances: tenure.instances.size,
    roles: host.roles,
    cpuPool: host.cpuPool,
    labels: host.labels,
    drivers: profile?.drivers ?? [],
    features: profile?.features ?? [],
    accelerator: profile?.accelerator ?? null,
    arch: profile?.arch ?? null,
    version: profile?.version ?? null,
    createdAt: isoTime(host.createdAt),
  };
}
