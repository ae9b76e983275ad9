import type { Command } from '../../commands/commands';
import type { InstanceRequest } from '../../values/instance-spec';
import type { JobReport } from '../../values/run-report';
import { World } from '../../world.testing';

const FEATURES = ['shared-storage', 'fencing', 'migration', 'jobs', 'volumes', 'backups', 'instant-restore'];

/** Two hosts of today's agent, each with a local pool of 1000 MiB, and one shared pool of as much. */
export class StorageWorld extends World {
  constructor() {
    super();
    const hardware = { cpus: ['qemu64'], machines: ['pc-q35-7.2'], processor: 'any' } as const;
    for (const host of ['h1', 'h2']) this.addHost(host, { drivers: ['qemu', 'sim'], features: FEATURES, hardware });
    for (const host of ['h1', 'h2']) this.reportSpace(host, { local: 1000, shared: 1000 });
    const content = { digest: 'sha256:1', sizeBytes: 2 ** 20, virtualMiB: 10, format: 'qcow2' } as const;
    this.must({ type: 'StoreImage', project: 'default', name: 'tiny', content, replace: false });
  }

  override create(name: string, request: Partial<InstanceRequest> = {}, project = 'default') {
    return super.create(name, { driver: 'qemu', image: 'tiny', ...request }, project);
  }

  reportSpace(host: string, free: Record<string, number>) {
    const pools = Object.entries(free).map(([name, freeMiB]) => ({ name, totalMiB: 1000, freeMiB }));
    return this.must({
      type: 'ReportHost',
      host,
      profile: { ...this.host(host).profile!, pools },
      runs: [],
      purged: [],
    });
  }

  /** A command in the default project. */
  ask(type: Command['type'], fields: object = {}) {
    return this.send({ type, project: 'default', ...fields } as Command);
  }

  volume(name: string) {
    return this.cluster.volumes.named(name, 'default')[0]!;
  }

  /** Its host reports the latest job. */
  finish(report: Partial<JobReport> = {}) {
    const { id: job, host } = this.job;
    const jobs = [{ job, error: null, digests: [], ...report }];
    return this.must({
      type: 'ReportHost',
      host: host!,
      profile: this.host(host!).profile!,
      runs: [],
      jobs,
      purged: [],
    });
  }

  halt(name: string) {
    this.act('Stop', name);
    this.report(name, 'exited');
  }

  get purges() {
    return [...this.cluster.hosts.values()].flatMap(({ purge }) => purge);
  }

  get trash() {
    return [...this.cluster.trash.values()];
  }
}
