import { Inject, Injectable } from '@nestjs/common';
import type { ClusterView, GroupView, HostView, InstanceView } from '#libs/contract';
import { attentionOf, type Audience, presentReasonOf, type Signals } from '#libs/control';
import {
  DEFAULT_PROJECT,
  type Group,
  groupOf,
  type Host,
  type Instance,
  ownerAt,
  type Reason,
  reasonIn,
} from '#libs/domain';
import { adviceIn } from '#libs/notation';
import { MonitorReports } from './monitor-reports';
import { ClusterReader } from './cluster-reader';
import { capacityOf, countStates, hostCounts, instanceCounts } from '../cluster/cluster.view';
import { groupView, memberView } from '../groups/group.view';
import { hostView } from '../hosts/host.view';
import { instanceView, type Live } from '../instances/instance.view';

const QUEUED: Reason = { code: 'waiting-for-scheduler' };

type Membership = Pick<InstanceView, 'group' | 'member'>;

const NO_MEMBERSHIP: Membership = { group: null, member: null };

type Faults = Pick<Signals, 'writeFault' | 'revocationFault' | 'clockLeadMs'>;

export type Reports = Pick<MonitorReports, 'latest' | 'monitorIsHeard' | 'fenceOf' | 'isOverdue' | 'isPresent'>;

/** Adds to an entity what the log does not hold: whether its host is overdue, and why it fits nowhere just now. */
@Injectable()
export class Views {
  private readonly fenceOf = (host: string): string | null => this.liveness.fenceOf(host);

  constructor(
    @Inject(ClusterReader) private readonly reader: Pick<ClusterReader, 'cluster'>,
    @Inject(MonitorReports) private readonly liveness: Reports,
  ) {}

  instance(instance: Instance): InstanceView {
    const { run, migration } = instance;
    const { group, member } = this.membershipOf(instance);
    return this.show(instance, presentReasonOf(this.reader.cluster, instance, this.fenceOf), {
      group,
      member,
      stale: this.isStale(run?.host),
      percent: (migration && this.liveness.latest.progress[migration.target.id]) ?? null,
      progress: this.progressOf(instance),
    });
  }

  /** As a change left it, before the scheduler has had its turn. Heartbeats have no part in it, so a retry gets the same. */
  changedInstance(instance: Instance, { group, member } = NO_MEMBERSHIP): InstanceView {
    const stale = instance.state === 'orphaned' || instance.meter === 'orphaned';
    return this.show(instance, reasonIn(instance), { group, member, stale, percent: null, progress: null });
  }

  membershipOf(instance: Instance): Membership {
    const { cluster } = this.reader;
    const group = groupOf(cluster, instance);
    return group ? { group: group.name, member: memberView(cluster, group, instance) } : NO_MEMBERSHIP;
  }

  group(group: Group, withInstances = true): GroupView {
    return groupView(this.reader.cluster, group, withInstances ? (instance) => this.instance(instance) : undefined);
  }

  host(host: Host): HostView {
    const stale = host.liveness !== 'new' && this.isStale(host.name);
    return hostView(this.reader.cluster, host, stale, this.liveness.fenceOf(host.name));
  }

  /** `fault` is why no change can be made, if that is so. */
  cluster(fault: string | undefined, others: Omit<Faults, 'writeFault'> = {}): ClusterView {
    const { cluster } = this.reader;
    return Object.assign(this.outline({ writeFault: fault, ...others }, { isAdmin: true }), {
      hosts: hostCounts(cluster),
      instances: instanceCounts(cluster),
      capacity: capacityOf(cluster),
      droppedHeartbeats: this.liveness.latest.dropped,
    });
  }

  /** For one who may see no hosts, and the instances of one project at most. */
  share(fault: string | undefined, project: string | undefined): ClusterView {
    const own = [...this.reader.cluster.instances.values()].filter((each) => each.project === project);
    return Object.assign(this.outline({ writeFault: fault }, { isAdmin: false, project }), {
      hosts: {},
      instances: countStates(own),
      capacity: { cores: 0, usedCores: 0, memoryMiB: 0, usedMemoryMiB: 0 },
      droppedHeartbeats: { malformed: 0, unregistered: 0 },
    });
  }

  private outline(
    faults: Faults,
    audience: Audience,
  ): Omit<ClusterView, 'hosts' | 'instances' | 'capacity' | 'droppedHeartbeats'> {
    const { cluster } = this.reader;
    const { root, position } = cluster;
    const { monitorIsHeard, latest } = this.liveness;
    const absent = (['scheduler', 'orchestrator'] as const).filter((service) => !this.liveness.isPresent(service));
    const signals = { ...faults, monitorIsHeard, absent, contested: latest.contested, fenceOf: this.fenceOf };
    const { attention, moreAttention } = attentionOf({ cluster, signals, audience });
    return {
      id: root.id,
      generation: root.generation,
      recovering: root.recovering,
      position,
      version: root.release,
      attention: attention.map((each) => ({ ...each, detail: adviceIn(each.project ?? DEFAULT_PROJECT, each.detail) })),
      moreAttention,
    };
  }

  private show(instance: Instance, known: Reason | null, live: Omit<Live, 'reason' | 'projectId'>): InstanceView {
    const { state, job } = instance;
    const waiting: Reason = job ? { code: 'waiting-for-disks', host: job.host, job: job.kind } : QUEUED;
    return instanceView(instance, {
      projectId: ownerAt(this.reader.cluster, 'project', instance.project, instance.serial)?.id,
      reason: known ?? (state === 'pending' ? waiting : null),
      group: live.group,
      member: live.member,
      stale: live.stale,
      percent: live.percent,
      progress: live.progress,
    });
  }

  private progressOf({ job, run, migration }: Instance): InstanceView['progress'] {
    const { work } = this.liveness.latest;
    const id = [job?.id, migration?.target.id, run?.id].find((each) => each !== undefined && Object.hasOwn(work, each));
    return id !== undefined && this.liveness.monitorIsHeard ? (work[id] ?? null) : null;
  }

  private isStale(name: string | undefined): boolean {
    if (name === undefined) return false;
    return this.reader.cluster.hosts.named(name)[0]?.liveness !== 'up' || this.liveness.isOverdue(name);
  }
}
