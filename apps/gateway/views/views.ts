import { Inject, Injectable } from '@nestjs/common';
import type { ClusterView, GroupView, HostView, InstanceView } from '#libs/contract';
import { attentionOf, type Audience, presentReasonOf, type Signals } from '#libs/control';
import { DEFAULT_PROJECT, type Group, groupOf, type Host, type Instance, ownerAt } from '#libs/domain';
import { adviceIn } from '#libs/notation';
import { LivenessBoard } from '../liveness-board';
import { Reads } from '../reads';
import { capacityOf, countStates, hostCounts, instanceCounts } from './cluster';
import { groupView, memberView } from './group';
import { hostView } from './host';
import { instanceView } from './instance';

const QUEUED = 'waiting for the scheduler';

type Faults = Pick<Signals, 'writeFault' | 'revocationFault' | 'clockLeadMs'>;

export type Board = Pick<LivenessBoard, 'latest' | 'monitorIsHeard' | 'fenceOf' | 'isOverdue'>;

/** Adds to an entity what the log does not hold: whether its host is overdue, and why it fits nowhere just now. */
@Injectable()
export class Views {
  private readonly fenceOf = (host: string): string | null => this.liveness.fenceOf(host);

  constructor(
    @Inject(Reads) private readonly reads: Pick<Reads, 'cluster'>,
    @Inject(LivenessBoard) private readonly liveness: Board,
  ) {}

  instance(instance: Instance): InstanceView {
    return this.show(instance, presentReasonOf(this.reads.cluster, instance, this.fenceOf));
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
  cluster(fault: string | undefined, others: Omit<Faults, 'writeFault'> = {}): ClusterView {
    const { cluster } = this.reads;
    return Object.assign(this.outline({ writeFault: fault, ...others }, { isAdmin: true }), {
      hosts: hostCounts(cluster),
      instances: instanceCounts(cluster),
      capacity: capacityOf(cluster),
      droppedHeartbeats: this.liveness.latest.dropped,
    });
  }

  /** For one who may see no hosts, and the instances of one project at most. */
  share(fault: string | undefined, project: string | undefined): ClusterView {
    const own = [...this.reads.cluster.instances.values()].filter((each) => each.project === project);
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
    const { cluster } = this.reads;
    const { root, position } = cluster;
    const { monitorIsHeard, latest } = this.liveness;
    const signals = { ...faults, monitorIsHeard, contested: latest.contested, fenceOf: this.fenceOf };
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

  private show(instance: Instance, known: string | null): InstanceView {
    const { state, job, run, migration } = instance;
    const waiting = job ? `waiting for ${job.host} to finish with its disks (${job.kind})` : QUEUED;
    const percent = (migration && this.liveness.latest.progress[migration.target.id]) ?? null;
    const { cluster } = this.reads;
    const group = groupOf(cluster, instance);
    return instanceView(instance, {
      projectId: ownerAt(cluster, 'project', instance.project, instance.serial)?.id,
      group: group?.name ?? null,
      member: group ? memberView(cluster, group, instance) : null,
      reason: known ?? (state === 'pending' ? waiting : null),
      stale: this.isStale(run?.host),
      percent,
      progress: this.progressOf(instance),
    });
  }

  private progressOf({ job, run, migration }: Instance): InstanceView['progress'] {
    const { work } = this.liveness.latest;
    const id = [job?.id, migration?.target.id, run?.id].find((each) => each !== undefined && Object.hasOwn(work, each));
    return id !== undefined && this.liveness.monitorIsHeard ? (work[id] ?? null) : null;
  }

  private isStale(name: string | undefined): boolean {
    if (name === undefined) return false;
    return this.reads.cluster.hosts.named(name)[0]?.liveness !== 'up' || this.liveness.isOverdue(name);
  }
}
