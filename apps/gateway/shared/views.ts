import { Inject, Injectable } from '@nestjs/common';
import { type GroupView, type HostView, type InstanceView, JobView } from '#libs/contract';
import { presentReasonOf } from '#libs/control';
import {
  diskHostOf,
  type Group,
  groupOf,
  type Host,
  type Instance,
  type Job,
  ownerAt,
  pendingChangesOf,
  type Reason,
  reasonIn,
} from '#libs/domain';
import { groupView, memberView } from '../groups/group.view';
import { hostView } from '../hosts/host.view';
import { instanceView } from '../instances/instance.view';
import { jobView, progressIdOf } from '../jobs/job.view';
import { ClusterReader } from './cluster-reader';
import { MonitorReports } from './monitor-reports';

const QUEUED: Reason = { code: 'waiting-for-scheduler' };

function pendingReasonOf({ state, job }: Instance): Reason | null {
  if (state !== 'pending') return null;
  return job ? { code: 'waiting-for-disks', host: job.host, job: job.kind } : QUEUED;
}

type Membership = Pick<InstanceView, 'group' | 'member'>;

const NO_MEMBERSHIP: Membership = { group: null, member: null };

export type Reports = Pick<MonitorReports, 'latest' | 'monitorIsHeard' | 'fenceOf' | 'isOverdue' | 'progressOf'>;

/** Adds to an entity what the log does not hold: whether its host is overdue, and why it fits nowhere just now. */
@Injectable()
export class Views {
  private readonly fenceOf = (host: string): string | null => this.reports.fenceOf(host);

  constructor(
    @Inject(ClusterReader) private readonly reader: Pick<ClusterReader, 'cluster'>,
    @Inject(MonitorReports) private readonly reports: Reports,
  ) {}

  instance(instance: Instance): InstanceView {
    const { run, migration } = instance;
    const { group, member } = this.membershipOf(instance);
    return instanceView(instance, {
      projectId: this.projectIdOf(instance),
      diskHost: diskHostOf(this.reader.cluster, instance),
      reason: presentReasonOf(this.reader.cluster, instance, this.fenceOf) ?? pendingReasonOf(instance),
      group,
      member,
      stale: this.isStale(run?.host),
      percent: (migration && this.reports.latest.progress[migration.target.id]) ?? null,
      progress: this.progressOf(instance),
      pending: pendingChangesOf(this.reader.cluster, instance),
    });
  }

  /** As a change left it, before the scheduler has had its turn. Heartbeats have no part in it, so a retry gets the same. */
  changedInstance(instance: Instance, { group, member } = NO_MEMBERSHIP): InstanceView {
    const stale = instance.state === 'orphaned' || instance.meter === 'orphaned';
    const reason = reasonIn(instance) ?? pendingReasonOf(instance);
    const projectId = this.projectIdOf(instance);
    const diskHost = diskHostOf(this.reader.cluster, instance);
    const pending = pendingChangesOf(this.reader.cluster, instance);
    return instanceView(instance, { projectId, diskHost, reason, group, member, stale, percent: null, pending });
  }

  membershipOf(instance: Instance): Membership {
    const { cluster } = this.reader;
    const group = groupOf(cluster, instance);
    return group ? { group: group.name, member: memberView(cluster, group, instance) } : NO_MEMBERSHIP;
  }

  group(group: Group, withInstances = true): GroupView {
    return groupView(this.reader.cluster, group, withInstances ? (instance) => this.instance(instance) : undefined);
  }

  job(job: Job): JobView {
    return jobView(this.reader.cluster, job, this.reports.progressOf(progressIdOf(this.reader.cluster, job)));
  }

  host(host: Host): HostView {
    const stale = host.liveness !== 'new' && this.isStale(host.name);
    return hostView(this.reader.cluster, host, stale, this.reports.fenceOf(host.name));
  }

  private projectIdOf({ project, serial }: Instance): string | undefined {
    return ownerAt(this.reader.cluster, 'project', project, serial)?.id;
  }

  private progressOf({ job, run, migration }: Instance): InstanceView['progress'] {
    const ids = [job?.id, migration?.target.id, run?.id];
    return ids.map((id) => (id === undefined ? undefined : this.reports.progressOf(id))).find(Boolean) ?? null;
  }

  private isStale(name: string | undefined): boolean {
    if (name === undefined) return false;
    return this.reader.cluster.hosts.named(name)[0]?.liveness !== 'up' || this.reports.isOverdue(name);
  }
}
