import { Injectable, type OnModuleInit } from '@nestjs/common';
import { Platform } from '#libs/bus';
import { FOLLOWERS } from '#libs/contract';
import { type Cluster, type Project, type Quota, RESOURCES, usedBy } from '#libs/domain';
import { type Sample, samplesBy } from '#libs/metrics';
import { NatsLogins } from '../access/nats-logins';
import { FOLLOWER_CONTROLS } from '../admin/followers';
import { capacityOf, hostCounts, instanceCounts } from '../cluster/cluster.view';
import { MonitorReports } from '../shared/monitor-reports';
import { watchBackups } from './backup-gauges';
import { bestEffort } from './best-effort';

const MIB = 2 ** 20;

/** Prometheus counts in bytes. */
const UNITS = {
  instances: ['instances', 1],
  cores: ['cores', 1],
  memoryMiB: ['memory_bytes', MIB],
  diskMiB: ['disk_bytes', MIB],
} as const;

const amountSamples = (amounts: Quota, labels: Sample[0] = {}): Sample[] =>
  RESOURCES.flatMap((key): Sample[] => {
    const [[resource, unit], amount] = [UNITS[key], amounts[key]];
    return amount === undefined ? [] : [[{ ...labels, resource }, amount * unit]];
  });

function* byProject({ projects }: Cluster, amountsOf: (project: Project) => Quota): Generator<Sample> {
  for (const project of [...projects.values()]) yield* amountSamples(amountsOf(project), { project: project.name });
}

/** What is true of the whole cluster. Every gateway gives the same. */
@Injectable()
export class ClusterGauges implements OnModuleInit {
  constructor(
    private readonly platform: Platform,
    private readonly reports: MonitorReports,
    private readonly logins: NatsLogins,
  ) {}

  onModuleInit(): void {
    this.watchContents();
    this.watchHealth();
    this.watchFollowers();
    watchBackups(this.platform.metrics, this.platform.replica.cluster);
  }

  private watchContents(): void {
    const { cluster } = this.platform.replica;
    const gauge = (name: string, help: string, labels: readonly string[], read: () => Iterable<Sample>): void =>
      this.platform.metrics.gauge(name, help, () => (cluster.position > 0 ? read() : []), labels);
    gauge('drover_hosts', 'Hosts', ['state'], () => samplesBy('state', hostCounts(cluster)));
    gauge('drover_instances', 'Instances', ['state'], () => samplesBy('state', instanceCounts(cluster)));
    gauge('drover_capacity', 'Room on the hosts that are up', ['resource'], () => amountSamples(capacityOf(cluster)));
    gauge('drover_capacity_used', 'Of that, what is held', ['resource'], () => {
      const { usedCores, usedMemoryMiB } = capacityOf(cluster);
      return amountSamples({ cores: usedCores, memoryMiB: usedMemoryMiB });
    });
    gauge('drover_project_info', 'The id that tells a project from a deleted namesake', ['project', 'id'], () =>
      [...cluster.projects.values()].map(({ name, id }) => [{ project: name, id }, 1]),
    );
    gauge('drover_project_quota', "A project's limits", ['project', 'resource'], () =>
      byProject(cluster, ({ quota }) => quota),
    );
    gauge('drover_project_used', 'What counts against them', ['project', 'resource'], () =>
      byProject(cluster, ({ name }) => usedBy(cluster, name)),
    );
  }

  private watchHealth(): void {
    const { platform, reports, logins } = this;
    const { metrics, replica } = platform;
    const isWritable = bestEffort(async () => (await platform.findFault()) === undefined);
    metrics.gauge('drover_cluster_writable', '1 if a change can be made', async () => (await isWritable()) === true);
    metrics.gauge(
      'drover_cluster_recovering',
      '1 while a restored log waits for its hosts',
      () => replica.cluster.position > 0 && replica.cluster.root.recovering,
    );
    metrics.gauge('drover_cluster_monitor_heard', '1 if a host-monitor is heard', () => reports.monitorIsHeard);
    metrics.gauge(
      'drover_cluster_revocation_failing',
      '1 if NATS may still admit revoked logins',
      () => logins.fault !== undefined,
    );
  }

  /** One that cannot be read has no series. */
  private watchFollowers(): void {
    const { platform } = this;
    const reads = FOLLOWERS.map((follower) =>
      bestEffort(async () => {
        const end = platform.replica.cluster.position;
        const position = await FOLLOWER_CONTROLS[follower].position(platform);
        return { follower, position, lag: Math.max(0, end - position) };
      }),
    );
    const samplesOf = (field: 'position' | 'lag') => async (): Promise<Sample[]> =>
      (await Promise.all(reads.map((read) => read()))).flatMap((each): Sample[] =>
        each ? [[{ follower: each.follower }, each[field]]] : [],
      );
    const { metrics } = platform;
    metrics.gauge('drover_follower_position', 'How far it has followed the log', samplesOf('position'), ['follower']);
    metrics.gauge('drover_follower_lag_events', 'How far it is behind the log', samplesOf('lag'), ['follower']);
  }
}
