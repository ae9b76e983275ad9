import { type DrainView, type HostView, isoTime } from '#libs/contract';
import {
  type Cluster,
  type Drain,
  type Host,
  hostState,
  drainProgressOf,
  drainTallyOf,
  isShuttingDown,
} from '#libs/domain';

function drainView(cluster: Cluster, host: Host, drain: Drain): DrainView {
  const { state, blocked } = drainProgressOf(cluster, host, drain);
  return { state, total: drain.total, ...drainTallyOf(cluster, host, drain), blocked };
}

export function hostView(cluster: Cluster, host: Host, stale: boolean, fence: string | null): HostView {
  const { profile } = host;
  const held = cluster.instances.on(host.name);
  return {
    id: host.id,
    name: host.name,
    state: hostState(host, cluster.root),
    cordoned: host.cordoned,
    drain: host.drain && drainView(cluster, host, host.drain),
    shuttingDown: isShuttingDown(host),
    stale,
    fence: host.liveness === 'down' ? fence : null,
    fencingFault: profile?.fencingFault ?? null,
    storageFault: profile?.storageFault ?? null,
    cores: profile?.cores ?? 0,
    coreRatio: profile?.coreRatio ?? 1,
    memoryMiB: profile?.memoryMiB ?? 0,
    usedCores: held.cores,
    usedMemoryMiB: held.memoryMiB,
    diskFreeMiB: profile?.diskFreeMiB ?? null,
    sharedFreeMiB: profile?.sharedFreeMiB ?? null,
    bridges: profile?.bridges ?? [],
    instances: held.instances.size,
    roles: host.roles,
    cpuPool: host.cpuPool,
    labels: host.labels,
    projects: host.projects,
    drivers: profile?.drivers ?? [],
    features: profile?.features ?? [],
    accelerator: profile?.accelerator ?? null,
    processor: profile?.hardware?.processor ?? null,
    cpuModels: profile?.hardware?.cpus ?? [],
    arch: profile?.arch ?? null,
    version: profile?.version ?? null,
    createdAt: isoTime(host.createdAt),
  };
}
