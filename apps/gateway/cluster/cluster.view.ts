import type { BackupCoverage, Capacity, ClusterView } from '#libs/contract';
import { attentionOf, type Audience, PROPOSING, type Signals, warningsOf } from '#libs/control';
import {
  type Cluster,
  DEFAULT_PROJECT,
  HOST_STATES,
  hostState,
  INSTANCE_STATES,
  type InstanceState,
  roomOf,
  takesNoInstances,
  uncoveredIn,
} from '#libs/domain';
import { adviceIn } from '#libs/notation';
import type { MonitorReports } from '../shared/monitor-reports';

type Faults = Pick<Signals, 'writeFault' | 'revocationFault' | 'clockLeadMs' | 'nowMs'>;
type Summary = Omit<ClusterView, 'hosts' | 'instances' | 'capacity' | 'droppedHeartbeats'>;

export function hostCounts(cluster: Cluster): Record<string, number> {
  const states = [...cluster.hosts.values()].map((host) => hostState(host, cluster.root));
  return Object.fromEntries(HOST_STATES.map((state) => [state, states.filter((each) => each === state).length]));
}

const byState = (count: (state: InstanceState) => number): Record<string, number> =>
  Object.fromEntries(INSTANCE_STATES.filter((state) => state !== 'destroyed').map((state) => [state, count(state)]));

export const instanceCounts = ({ instances }: Cluster): Record<string, number> =>
  byState((state) => instances.count(state));

export function capacityOf(cluster: Cluster): Capacity {
  const capacity = { cores: 0, usedCores: 0, memoryMiB: 0, usedMemoryMiB: 0 };
  for (const host of cluster.hosts.values()) {
    const { state, cores, freeCores, memoryMiB, freeMiB } = roomOf(cluster, host);
    if (state !== 'up') continue;
    // What a cordoned host has left is no room for anything.
    capacity.cores += takesNoInstances(host) ? cores - freeCores : cores;
    capacity.usedCores += cores - freeCores;
    capacity.memoryMiB += takesNoInstances(host) ? memoryMiB - freeMiB : memoryMiB;
    capacity.usedMemoryMiB += memoryMiB - freeMiB;
  }
  return capacity;
}

const MAX_UNCOVERED = 100;

function coverageOf(cluster: Cluster, audience: Audience): BackupCoverage {
  const uncovered = uncoveredIn(cluster, ({ project }) => audience.isAdmin || project === audience.project);
  const stores = audience.isAdmin ? [...cluster.stores.values()] : [];
  return {
    uncoveredCount: uncovered.length,
    uncovered: uncovered.slice(0, MAX_UNCOVERED).map(({ spec: { name }, project }) => ({ name, project })),
    warnings: stores.flatMap((store) => warningsOf(store).map((detail) => ({ store: store.name, detail }))),
  };
}

function summaryOf(cluster: Cluster, reports: MonitorReports, faults: Faults, audience: Audience): Summary {
  const { root, position } = cluster;
  const { monitorIsHeard, latest } = reports;
  const absent = PROPOSING.filter((service) => !reports.isPresent(service));
  const fenceOf = (host: string): string | null => reports.fenceOf(host);
  const signals = { ...faults, monitorIsHeard, absent, contested: latest.contested, fenceOf };
  const { attention, moreAttention } = attentionOf({ cluster, signals, audience });
  return {
    id: root.id,
    generation: root.generation,
    recovering: root.recovering,
    position,
    version: root.release,
    attention: attention.map((each) => ({ ...each, detail: adviceIn(each.project ?? DEFAULT_PROJECT, each.detail) })),
    moreAttention,
    backups: coverageOf(cluster, audience),
  };
}

export const clusterView = (cluster: Cluster, reports: MonitorReports, faults: Faults): ClusterView =>
  Object.assign(summaryOf(cluster, reports, faults, { isAdmin: true }), {
    hosts: hostCounts(cluster),
    instances: instanceCounts(cluster),
    capacity: capacityOf(cluster),
    droppedHeartbeats: reports.latest.dropped,
  });

/** For one who may see no hosts, and the instances of one project at most. */
export function confinedView(cluster: Cluster, reports: MonitorReports, faults: Faults, project?: string): ClusterView {
  const own = [...cluster.instances.values()].filter((each) => each.project === project);
  return Object.assign(summaryOf(cluster, reports, faults, { isAdmin: false, project }), {
    hosts: {},
    instances: byState((state) => own.filter((instance) => instance.state === state).length),
    capacity: { cores: 0, usedCores: 0, memoryMiB: 0, usedMemoryMiB: 0 },
    droppedHeartbeats: { malformed: 0, unregistered: 0 },
  });
}
