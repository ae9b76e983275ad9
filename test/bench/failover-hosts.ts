// Hosts whose agents are processes of their own, so that they can be killed.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { routes } from '#libs/contract';
import { Failure } from '#libs/runtime';
import { type BenchCluster, DROVER } from './cluster';

const TIMEOUT_MS = 120_000;

/** Gives the time at which it was found to hold. */
export async function until(what: string, holds: () => Promise<boolean>, periodMs = 20): Promise<number> {
  const deadlineMs = performance.now() + TIMEOUT_MS;
  while (!(await holds())) {
    if (performance.now() > deadlineMs) throw new Failure(`Gave up waiting until ${what}.`);
    await sleep(periodMs);
  }
  return performance.now();
}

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

  /** Resolves once it can take `ha` instances. */
  async start(): Promise<void> {
    const { name, dir, flags } = this;
    const { client } = this.cluster;
    this.joinToken ??= (await client.call(routes.registerHost, { body: { name } })).joinToken ?? '';
    const args = ['agent', '--dir', dir, '--join', this.joinToken, ...flags];
    const agent = spawn(DROVER, args, { stdio: 'ignore' });
    this.agent = agent;
    await until(`${name} is up`, async () => {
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
