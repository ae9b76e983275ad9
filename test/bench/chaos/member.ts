import { type ChildProcess, spawn, type SpawnOptions } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Failure, messageOf } from '#libs/runtime';
import { treeOf } from '../cluster';

/** It only keeps a broken run from hanging. */
const LIMIT_MS = 90_000;

/** Asks until the answer is yes. An error counts as no. */
export async function awaited(what: string, isSo: () => boolean | Promise<boolean>): Promise<void> {
  const deadlineMs = performance.now() + LIMIT_MS;
  for (let cause = ''; ;) {
    try {
      if (await isSo()) return;
    } catch (error) {
      cause = ` The last error: ${messageOf(error)}`;
    }
    if (performance.now() > deadlineMs) throw new Failure(`Waited ${LIMIT_MS / 1000} s in vain for ${what}.${cause}`);
    await sleep(50);
  }
}

function signalIfAlive(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch {
    // It has ended since it was found.
  }
}

/** A program of the cluster, which can be killed or frozen with all its children, and started again. */
export class Member {
  /** What it has printed since it last started. */
  output = '';
  private child: ChildProcess | undefined;

  constructor(
    readonly name: string,
    private readonly dir: string,
    private readonly command: readonly [string, ...string[]],
    private readonly options: SpawnOptions = {},
  ) {}

  get isAlive(): boolean {
    return this.child?.exitCode === null && this.child.signalCode === null;
  }

  start(): void {
    const [program, ...args] = this.command;
    const hear = (text: string): void => {
      this.output += text;
      appendFileSync(`${this.dir}/${this.name}.log`, text);
    };
    this.output = '';
    this.child = spawn(program, args, { cwd: '/', env: {}, ...this.options, stdio: ['ignore', 'pipe', 'pipe'] });
    for (const stream of [this.child.stdout, this.child.stderr]) stream?.setEncoding('utf8').on('data', hear);
  }

  prints(text: string): Promise<void> {
    return awaited(`${this.name} to print ${text}`, () => this.output.includes(text));
  }

  /** The parent stops before its children are looked for, so that it makes no more. */
  freeze(): void {
    if (this.isAlive) this.child?.kill('SIGSTOP');
    this.signal('SIGSTOP');
  }

  thaw(): void {
    this.signal('SIGCONT');
  }

  /** As in a power cut, no process of it sees another end. */
  async kill(): Promise<void> {
    if (!this.child || !this.isAlive) return;
    const closed = once(this.child, 'close');
    this.freeze();
    this.signal('SIGKILL');
    await closed;
  }

  private signal(signal: NodeJS.Signals): void {
    if (this.isAlive) for (const pid of treeOf(this.child?.pid)) signalIfAlive(pid, signal);
  }
}
