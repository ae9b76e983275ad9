import { type ChildProcess, spawn, type SpawnOptions } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { LIMIT_MS, within } from './limit';

export const ROOT = join(__dirname, '..', '..');
export const DROVER = join(ROOT, 'bin', 'drover.js');

/** The caller's own cluster must never be the one under test. Its extra certificates would be parsed at every start. */
const NOT_INHERITED = /^DROVER_|^NODE_EXTRA_CA_CERTS$/;
const cleanEnv = Object.fromEntries(Object.entries(process.env).filter(([name]) => !NOT_INHERITED.test(name)));

/** Nor must one that the caller has logged in to. */
const NO_CONFIG = join(tmpdir(), `drover-no-config-${randomUUID()}`);

export type Outcome = { status: number | null; stdout: string; stderr: string };

/** A process that a test started. */
export class Program {
  readonly child: ChildProcess;
  private readonly closed: Promise<Outcome>;
  stdout = '';
  stderr = '';

  constructor([command, ...args]: readonly string[], options: SpawnOptions = {}) {
    const env = { ...cleanEnv, XDG_CONFIG_HOME: NO_CONFIG, ...options.env };
    this.child = spawn(command, args, { ...options, env, stdio: ['ignore', 'pipe', 'pipe'] });
    this.child.stdout!.setEncoding('utf8').on('data', (text) => (this.stdout += text));
    this.child.stderr!.setEncoding('utf8').on('data', (text) => (this.stderr += text));
    this.closed = once(this.child, 'close').then(([status]) => ({ status, stdout: this.stdout, stderr: this.stderr }));
  }

  /** The time limit counts from when this is read. */
  get ended(): Promise<Outcome> {
    return this.endsWithin(LIMIT_MS);
  }

  endsWithin(limitMs: number): Promise<Outcome> {
    return within(this.closed, () => `the end of ${this.child.spawnargs.join(' ')}:\n${this.lastOutput}`, limitMs);
  }

  /**
   * Resolves once it has printed this, and rejects if it ends before or takes too long. It is for output that users rely
   * on, such as a ready line or an address. For a service's state, ask its API or its metrics.
   */
  prints(pattern: RegExp): Promise<RegExpExecArray> {
    const printed = new Promise<RegExpExecArray>((resolve, reject) => {
      const look = () => {
        const match = pattern.exec(this.stdout);
        if (!match) return;
        this.child.stdout!.off('data', look);
        resolve(match);
      };
      this.child.stdout!.on('data', look);
      look();
      this.closed.then(() => reject(new Error(`it ended before printing ${pattern}:\n${this.lastOutput}`)), reject);
    });
    return within(printed, () => `it to print ${pattern}:\n${this.lastOutput}`);
  }

  stop(signal: NodeJS.Signals = 'SIGTERM'): Promise<Outcome> {
    this.child.kill(signal);
    this.child.kill('SIGCONT');
    return this.ended;
  }

  private get lastOutput(): string {
    return this.stdout.slice(-8000) + this.stderr.slice(-8000);
  }
}

export const drover = (args: readonly string[], env: NodeJS.ProcessEnv = {}): Program =>
  new Program([DROVER, ...args], { env });
