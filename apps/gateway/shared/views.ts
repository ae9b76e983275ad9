import { Inject, Injectable } from '@nestjs/common';
import type { GroupView, HostView, InstanceView } from '#libs/contract';
import { presentReasonOf } from '#libs/control';
import { type Group, groupOf, type Host, type Instance, ownerAt, type Reason, reasonIn } from '#libs/domain';
import { groupView, memberView } from '../groups/group.view';
import { hostView } from '../hosts/host.view';
import { instanceView, type Live } from '../instances/instance.view';
import { ClusterReader } from './cluster-reader';
import { MonitorReports } from './monitor-reports';

const QUEUED: Reason = { code: 'waiting-for-scheduler' };

type Membership = Pick<InstanceView, 'group' | 'member'>;

const NO_MEMBERSHIP: Membership = { group: null, member: null };

export type Reports = Pick<MonitorReports, 'latest' | 'monitorIsHeard' | 'fenceOf' | 'isOverdue'>;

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
