// A QEMU host on a machine of its own: a network namespace, and a mount namespace that lasts until the machine dies.
import { join } from 'node:path';
import type { TestCluster } from './cluster';
import { eventually } from './eventually';
import type { Lab, Namespace } from './namespaces';
import { guestPids } from './processes';
import { DROVER, type Program } from './program';

const portOf = (url: string): number => Number(new URL(url).port);

/** The agent needs no privilege here, and so its files and processes are the test's to read and signal. */
const AS_THE_TEST = ['--setuid', String(process.getuid!()), '--setgid', String(process.getgid!())];

export class LabHost {
  readonly dir: string;
  private readonly sharedDir: string;
  private mounts!: string[];
  private agent!: { program: Program; pid: number };
  private endRelays: (() => Promise<unknown>)[] = [];

  private constructor(
    private readonly cluster: TestCluster,
    private readonly machine: Namespace,
    readonly name: string,
    private readonly joinToken: string,
    lab: Lab,
  ) {
    this.dir = join(lab.dir, name);
    this.sharedDir = join(cluster.dir, 'shared');
  }

  static async join(cluster: TestCluster, lab: Lab, name: string): Promise<LabHost> {
    const { joinToken } = await cluster.api.post('/v1/hosts', { name });
    const host = new LabHost(cluster, await lab.add(name), name, joinToken, lab);
    await host.powerOn();
    return host;
  }

  get guests(): number[] {
    return guestPids(this.dir);
  }

  async powerOn(): Promise<void> {
    const { url, nats } = this.cluster.file;
    this.endRelays = await Promise.all([url, nats.url].map((each) => this.machine.relayIn(portOf(each))));
    const holder = this.machine.spawn(['unshare', '--mount', 'sh', '-c', 'echo $$; exec sleep infinity']);
    this.mounts = ['nsenter', '--mount', '--target', (await holder.prints(/^(\d+)\n/))[1]];
    await this.startAgent();
    await this.canBeFenced();
  }

  /** As a power cut would. */
  async die(): Promise<void> {
    await this.machine.killAll();
    await Promise.all(this.endRelays.map((end) => end()));
  }

  async startAgent(sharedDir = this.sharedDir): Promise<void> {
    const agent = [DROVER, 'agent', '--join', this.joinToken, '--dir', this.dir, '--shared-dir', sharedDir];
    const program = this.machine.spawn([
      ...this.mounts,
      ...AS_THE_TEST,
      'sh',
      '-c',
      'echo $$; exec "$@"',
      'sh',
      ...agent,
    ]);
    this.agent = { program, pid: Number((await program.prints(/^(\d+)\n/))[1]) };
    await program.prints(/is ready/);
  }

  async killAgent(): Promise<void> {
    const { program, pid } = this.agent;
    process.kill(pid, 'SIGKILL');
    await eventually(() => expect(program.child.exitCode ?? program.child.signalCode).not.toBeNull());
  }

  canBeFenced(): Promise<unknown> {
    const able = { state: 'up', stale: false, features: expect.arrayContaining(['fencing']), fencingFault: null };
    return this.cluster.api.shows(`/v1/hosts/${this.name}`, able);
  }

  /** Packets are dropped, so neither end is told. Gives a function that heals it. */
  async cutFromNats(): Promise<() => Promise<unknown>> {
    const port = portOf(this.cluster.file.nats.url);
    const rules = `type filter hook input priority 0; tcp dport ${port} drop; tcp sport ${port} drop;`;
    await this.machine.run('nft', `table inet cut { chain input { ${rules} }; }`);
    return () => this.machine.run('nft', 'delete table inet cut');
  }

  /** Its guests can still write to their disks, which is the worse case. Gives a function that heals it. */
  async cutFromSlot(): Promise<() => Promise<unknown>> {
    const folder = join(this.sharedDir, 'fencing');
    await this.machine.run(...this.mounts, 'mount', '-t', 'tmpfs', '-o', 'ro', 'cut', folder);
    return () => this.machine.run(...this.mounts, 'umount', '--lazy', folder);
  }
}
