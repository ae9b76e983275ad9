import { Injectable } from '@nestjs/common';
import type { ClusterView } from '#libs/contract';
import { attentionOf, type Audience, type Signals } from '#libs/control';
import { DEFAULT_PROJECT } from '#libs/domain';
import { adviceIn } from '#libs/notation';
import { ClusterReader } from '../shared/cluster-reader';
import { MonitorReports } from '../shared/monitor-reports';
import { capacityOf, countStates, hostCounts, instanceCounts } from './cluster.view';

type Faults = Pick<Signals, 'writeFault' | 'revocationFault' | 'clockLeadMs'>;

@Injectable()
export class ClusterStatus {
  constructor(
    private readonly reader: ClusterReader,
    private readonly liveness: MonitorReports,
  ) {}

  /** `fault` is why no change can be made, if that is so. */
  whole(fault: string | undefined, others: Omit<Faults, 'writeFault'> = {}): ClusterView {
    const { cluster } = this.reader;
    return Object.assign(this.summary({ writeFault: fault, ...others }, { isAdmin: true }), {
      hosts: hostCounts(cluster),
      instances: instanceCounts(cluster),
      capacity: capacityOf(cluster),
      droppedHeartbeats: this.liveness.latest.dropped,
    });
  }

  /** For one who may see no hosts, and the instances of one project at most. */
  ofProject(fault: string | undefined, project: string | undefined): ClusterView {
    const own = [...this.reader.cluster.instances.values()].filter((each) => each.project === project);
    return Object.assign(this.summary({ writeFault: fault }, { isAdmin: false, project }), {
      hosts: {},
      instances: countStates(own),
      capacity: { cores: 0, usedCores: 0, memoryMiB: 0, usedMemoryMiB: 0 },
      droppedHeartbeats: { malformed: 0, unregistered: 0 },
    });
  }

  private summary(
    faults: Faults,
    audience: Audience,
  ): Omit<ClusterView, 'hosts' | 'instances' | 'capacity' | 'droppedHeartbeats'> {
    const { cluster } = this.reader;
    const { root, position } = cluster;
    const { monitorIsHeard, latest } = this.liveness;
    const absent = (['scheduler', 'orchestrator'] as const).filter((service) => !this.liveness.isPresent(service));
    const fenceOf = (host: string): string | null => this.liveness.fenceOf(host);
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
    };
  }
}
