import { join } from 'node:path';
import type { TestCluster } from './cluster';
import { guestPids } from './processes';
import { drover, type Program } from './program';

/** A `drover up`, or services that run apart. */
export type AnyCluster = Pick<TestCluster, 'api' | 'dir' | 'onRemove'>;

export const TINY = { driver: 'qemu', image: 'tiny', memoryMiB: 128 };

/** The output of a script that has to succeed in the guest. */
export async function sh(cluster: AnyCluster, ref: string, script: string): Promise<string> {
  const result = await cluster.api.post(`/v1/instances/${ref}/exec`, { command: ['sh', '-c', script] });
  expect(result).toMatchObject({ exitCode: 0, stderr: '' });
  return result.stdout.trim();
}

export const bootOf = (cluster: AnyCluster, ref: string) => sh(cluster, ref, 'cat /proc/sys/kernel/random/boot_id');

/** A QEMU host whose agent is a process of its own. Its folder is where `drover down` looks for guests. */
export class RealHost {
  readonly dir: string;
  agent!: Program;

  private constructor(
    private readonly cluster: AnyCluster,
    readonly name: string,
    private readonly flags: readonly string[],
    private readonly env: NodeJS.ProcessEnv,
  ) {
    this.dir = join(cluster.dir, 'hosts', name);
  }

  static async join(
    cluster: AnyCluster,
    name: string,
    flags: string[] = [],
    env: NodeJS.ProcessEnv = {},
  ): Promise<RealHost> {
    const { joinToken } = await cluster.api.post('/v1/hosts', { name });
    const host = new RealHost(cluster, name, ['--join', joinToken, ...flags], env);
    cluster.onRemove(() => host.agent.stop());
    await host.start();
    return host;
  }

  get guests(): number[] {
    return guestPids(this.dir);
  }

  async start(): Promise<void> {
    this.agent = drover(
      ['agent', '--dir', this.dir, '--shared-dir', join(this.cluster.dir, 'shared'), ...this.flags],
      this.env,
    );
    await this.agent.prints(/is ready/);
    await this.cluster.api.shows(`/v1/hosts/${this.name}`, { state: 'up' });
  }

  /** As a power cut would. */
  async die(): Promise<void> {
    await this.agent.stop('SIGKILL');
    for (const pid of this.guests) process.kill(pid, 'SIGKILL');
  }
}
