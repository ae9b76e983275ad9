// Hosts whose agents are processes of their own, so that they can be killed.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { routes } from '#libs/contract';
import { Failure } from '#libs/runtime';
import { type BenchCluster, DROVER } from './cluster';
import { until } from './until';

export class KillableHost {
  /** It is where `drover down` looks for guests. */
  readonly dir: string;
  private agent: ChildProcess | undefined;
  private joinToken: string | undefined;

  constructor(
    private readonly cluster: BenchCluster,
    readonly name: string,
    private readonly flags: readonly string[],
  ) {
    this.dir = join(cluster.dir, 'hosts', name);
  }

  get pid(): number | undefined {
    return this.agent?.pid;
  }

  /** Resolves once it can take `ha` instances. */
  async start(): Promise<void> {
    const { name, dir, flags } = this;
    const { client } = this.cluster;
    this.joinToken ??= (await client.call(routes.registerHost, { body: { name } })).joinToken ?? '';
    const args = ['agent', '--dir', dir, '--join', this.joinToken, ...flags];
    const agent = spawn(DROVER, args, { stdio: 'ignore' });
    this.agent = agent;
    await until(`${name} to be up`, async () => {
      if (agent.exitCode !== null) throw new Failure(`The agent of ${name} ended with status ${agent.exitCode}.`);
      const { state, features } = await client.call(routes.getHost, { ref: name });
      return state === 'up' && features.includes('fencing');
    });
  }

  /** The signal is sent before this returns. */
  async killAgent(): Promise<void> {
    if (this.agent?.kill('SIGKILL')) await once(this.agent, 'exit');
  }
}
