// A qemu-storage-daemon, for disks that no guest has open. It is confined like a guest, and dies with the agent.
import { type ChildProcess, spawn } from 'node:child_process';
import { mkdir, rm } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Jail, type PassFile, tiedToParent } from '#libs/jail';
import { Failure, lastWords, messageOf, waitAtMost } from '#libs/runtime';
import { RUN_FILES } from '../../../runs/run-folder';
import type { Opening } from '../../../storage';
import { Monitor } from '../monitor';

const LOOK_MS = 10;
/** To close its disks it has to flush them. */
const CLOSE_MS = 60_000;
const KILL_MS = 5000;

const argumentsOf = ({ objects, blockdev }: Opening): string[] => [
  ...objects.flatMap((object) => ['--object', JSON.stringify(object)]),
  ...['--blockdev', JSON.stringify(blockdev)],
];

export class Daemon {
  readonly monitor = new Monitor(this.folder, () => undefined);
  private child: ChildProcess | undefined;
  private ended: Promise<unknown> = Promise.resolve();
  private whyEnded: string | undefined;

  /** `folder` is made for it, and removed with it. */
  constructor(
    readonly folder: string,
    private readonly jail: Jail,
  ) {}

  /** Resolves once it has the disks open. */
  async start(open: (pass: PassFile) => Promise<Opening[]>, signal: AbortSignal): Promise<void> {
    const jailed = this.jail.newCommand();
    const words = (await open(jailed.file)).flatMap(argumentsOf);
    words.push('--chardev', `socket,id=monitor,fd=${jailed.socket(RUN_FILES.monitor)},server=on,wait=off`);
    words.push('--monitor', 'chardev=monitor');
    const { program, args } = tiedToParent(
      jailed.command('qemu-storage-daemon', words, { folder: true, network: true }),
    );
    await mkdir(this.folder, { recursive: true, mode: 0o700 });
    // The agent's environment may hold credentials.
    this.watch(spawn(program, args, { cwd: this.folder, env: {}, stdio: ['ignore', 'ignore', 'pipe'] }));
    while (!(await this.monitor.call('query-version').catch(() => undefined))) {
      this.requireAlive();
      await sleep(LOOK_MS, undefined, { signal });
    }
  }

  requireAlive(): void {
    if (this.whyEnded !== undefined) throw new Failure(`The process that serves the disks ended: ${this.whyEnded}`);
  }

  /** Rejects if it was there, and did not close its disks. */
  async stop(): Promise<void> {
    const { child } = this;
    const wasAlive = child !== undefined && this.whyEnded === undefined;
    this.monitor.close();
    child?.kill('SIGTERM');
    if (!(await waitAtMost(CLOSE_MS, this.ended))) child?.kill('SIGKILL');
    await waitAtMost(KILL_MS, this.ended);
    await rm(this.folder, { recursive: true, force: true });
    if (wasAlive && child.exitCode !== 0)
      throw new Failure(`The disks were not closed cleanly: ${this.whyEnded ?? 'their storage does not answer'}`);
  }

  private watch(child: ChildProcess): void {
    let output = '';
    this.child = child;
    child.stderr?.setEncoding('utf8').on('data', (text: string) => (output = (output + text).slice(-4000)));
    // The arguments that it quotes in a complaint would crowd out the cause.
    const complaint = (): string => lastWords(output.replace(/--\w+ \{.*\}: /g, '')) || 'it gave no reason';
    this.ended = new Promise<string>((resolve) => {
      child.on('error', (error) => resolve(messageOf(error)));
      child.on('close', (_, signal) => resolve(signal ? `it was killed by ${signal}` : complaint()));
    }).then((why) => (this.whyEnded = why));
  }
}
