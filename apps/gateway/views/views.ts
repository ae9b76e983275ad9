import { Inject, Injectable } from '@nestjs/common';
import type { ClusterView, Concern, GroupView, HostView, InstanceView } from '#libs/contract';
import {
  awaitsHost,
  demandOf,
  type Group,
  groupOf,
  type Host,
  type Instance,
  type InstanceState,
  unitReasonOf,
  whyUnplaced,
} from '#libs/domain';
import { LivenessBoard } from '../liveness-board';
import { Reads } from '../reads';
import { capacityOf, countStates, hostConcern, hostCounts, instanceCounts } from './cluster';
import { groupConcern, groupView, memberView } from './group';
import { hostView } from './host';
import { instanceView } from './instance';

const MAX_CONCERNS = 100;
const STUCK: readonly InstanceState[] = ['pending', 'held', 'broken', 'paused'];
const RECOVERING =
  'the log was restored, and nothing is placed, stopped, fenced or deleted until every host has reported';
const WAY_OUT = 'If one is off for good, `drover admin waive` goes on without it';
const QUEUED = 'waiting for the scheduler';

type Owned = Readonly<{ project: string }>;

export type Board = Pick<LivenessBoard, 'latest' | 'monitorIsHeard' | 'fenceOf' | 'isOverdue'>;

/** Adds to an entity what the log does not hold: whether its host is overdue, and why it fits nowhere just now. */
@Injectable()
export class Views {
  /** Asking every host is slow, and instances that wait are mostly alike. */
  private misfits = { position: 0, byDemand: new Map<string, string | null>() };

  constructor(
    @Inject(Reads) private readonly reads: Pick<Reads, 'cluster'>,
    @Inject(LivenessBoard) private readonly liveness: Board,
  ) {}

  instance(instance: Instance): InstanceView {
    return this.show(instance, this.reasonOf(instance));
  }

  /** As a change left it, before the scheduler has had its turn. */
  changedInstance(instance: Instance): InstanceView {
    return this.show(instance, instance.reason);
  }

  group(group: Group, withInstances = true): GroupView {
    return groupView(this.reads.cluster, group, withInstances ? (instance) => this.instance(instance) : undefined);
  }

  host(host: Host): HostView {
    const stale = host.liveness !== 'new' && this.isStale(host.name);
    return hostView(this.reads.cluster, host, stale, this.liveness.fenceOf(host.name));
  }

  /** `fault` is why no change can be made, if that is so. */
  cluster(fault: string | undefined, revocationFault?: string): ClusterView {
    const { cluster } = this.reads;
    const general = this.generalConcerns(fault);
    if (revocationFault !== undefined)
      general.push({ kind: 'cluster', name: null, detail: `NATS may still admit revoked logins: ${revocationFault}` });
    return Object.assign(this.outline([general, this.hostConcerns(), this.projectConcerns(() => true)]), {
      hosts: hostCounts(cluster),
      instances: instanceCounts(cluster),
      capacity: capacityOf(cluster),
      droppedHeartbeats: this.liveness.latest.dropped,
    });
  }

  /** For one who may see no hosts, and the instances of one project at most. */
  share(fault: string | undefined, project: string | undefined): ClusterView {
    const isOwn = (each: Owned): boolean => each.project === project;
    return Object.assign(this.outline([this.generalConcerns(fault), this.projectConcerns(isOwn)]), {
      hosts: {},
      instances: countStates([...this.reads.cluster.instances.values()].filter(isOwn)),
      capacity: { cores: 0, usedCores: 0, memoryMiB: 0, usedMemoryMiB: 0 },
      droppedHeartbeats: { malformed: 0, unregistered: 0 },
    });
  }

  private outline(
    sources: readonly Iterable<Concern>[],
  ): Omit<ClusterView, 'hosts' | 'instances' | 'capacity' | 'droppedHeartbeats'> {
    const { root, position } = this.reads.cluster;
    const attention: Concern[] = [];
    for (const source of sources) {
      for (const concern of source) {
        if (attention.length === MAX_CONCERNS) break;
        attention.push(concern);
      }
    }
    return {
      id: root.id,
      generation: root.generation,
      recovering: root.recovering,
      position,
      version: root.release,
      attention,
    };
  }

  private generalConcerns(fault: string | undefined): Concern[] {
    const { root } = this.reads.cluster;
    const details = [
      fault !== undefined && `no change can be made: ${fault}`,
      !this.liveness.monitorIsHeard && 'no host-monitor is heard',
      root.recovering && `${RECOVERING}. ${WAY_OUT}`,
      !root.settings.failover && 'the failover setting is off',
    ];
    return details.flatMap((detail) => (detail ? { kind: 'cluster', name: null, detail } : []));
  }

  private *hostConcerns(): Generator<Concern> {
    const { cluster } = this.reads;
    for (const name of this.liveness.latest.contested)
      yield { kind: 'host', name, detail: 'two agents claim it, and the older is ignored' };
    for (const host of cluster.hosts.values()) {
      const concern = hostConcern(cluster, host, this.liveness.fenceOf(host.name));
      if (concern) yield concern;
    }
  }

  private *projectConcerns(isShown: (each: Owned) => boolean): Generator<Concern> {
    const { cluster } = this.reads;
    for (const group of cluster.groups.values()) {
      const { name, project } = group;
      const detail = isShown(group) ? groupConcern(cluster, group, (each) => this.whyUnplaced(each) === null) : null;
      if (detail !== null) yield { kind: 'group', name, project, detail };
    }
    for (const unit of cluster.units.values()) {
      if ((unit.failure ?? unit.evicted) && isShown(unit))
        yield { kind: 'unit', name: unit.name, project: unit.project, detail: unitReasonOf(cluster, unit) ?? '' };
    }
    if (STUCK.every((state) => cluster.instances.count(state) === 0)) return;
    for (const instance of cluster.instances.values()) {
      const { state, spec, project } = instance;
      const reason = STUCK.includes(state) && isShown(instance) ? this.reasonOf(instance) : null;
      if (reason !== null) yield { kind: 'instance', name: spec.name, project, detail: `${state}: ${reason}` };
    }
  }

  private show(instance: Instance, known: string | null): InstanceView {
    const { state, job, run, migration } = instance;
    const waiting = job ? `waiting for ${job.host} to finish with its disks (${job.kind})` : QUEUED;
    const percent = (migration && this.liveness.latest.progress[migration.target.id]) ?? null;
    const { cluster } = this.reads;
    const group = groupOf(cluster, instance);
    return instanceView(instance, {
      group: group?.name ?? null,
      member: group ? memberView(cluster, group, instance) : null,
      reason: known ?? (state === 'pending' ? waiting : null),
      stale: this.isStale(run?.host),
      percent,
    });
  }

  private reasonOf(instance: Instance): string | null {
    const { state, reason, run } = instance;
    const fence = state === 'orphaned' && run?.guarded ? this.liveness.fenceOf(run.host) : null;
    if (fence !== null) return `its host ${run?.host ?? ''} is silent, and ${fence}`;
    if (!awaitsHost(instance)) return reason;
    if (this.reads.cluster.root.recovering) return RECOVERING;
    const why = this.whyUnplaced(instance);
    return state === 'pending' ? why : why === null ? reason : `its host was fenced, and ${why}`;
  }

  private isStale(name: string | undefined): boolean {
    if (name === undefined) return false;
    return this.reads.cluster.hosts.named(name)[0]?.liveness !== 'up' || this.liveness.isOverdue(name);
  }

  private whyUnplaced(instance: Instance): string | null {
    const { cluster } = this.reads;
    if (this.misfits.position !== cluster.position) this.misfits = { position: cluster.position, byDemand: new Map() };
    const { byDemand } = this.misfits;
    const demand = demandOf(cluster, instance);
    const key = JSON.stringify(demand);
    if (!byDemand.has(key)) byDemand.set(key, whyUnplaced(cluster, demand));
    return byDemand.get(key) ?? null;
  }
}
