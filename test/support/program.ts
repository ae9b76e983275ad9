import { type ChildProcess, spawn, type SpawnOptions } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export const ROOT = join(__dirname, '..', '..');
export const DROVER = join(ROOT, 'bin', 'drover.js');

/** The caller's own cluster must never be the one under test. Its extra certificates would be parsed at every start. */
const NOT_INHERITED = /^DROVER_|^NODE_EXTRA_CA_CERTS$/;
const cleanEnv = Object.fromEntries(Object.entries(process.env).filter(([name]) => !NOT_INHERITED.test(name)));

/** Nor must one that the caller has logged in to. */
const NO_CONFIG = join(tmpdir(), `drover-no-config-${randomUUID()}`);

export type Outcome = { status: number | null; stdout: string; stderr: string };

/** A process that a test started. Its guests get no route out. */
export class Program {
  readonly child: ChildProcess;
  readonly ended: Promise<Outcome>;
  stdout = '';
  stderr = '';

  constructor([command, ...args]: readonly string[], options: SpawnOptions = {}) {
    const env = { ...cleanEnv, XDG_CONFIG_HOME: NO_CONFIG, DROVER_ISOLATE_GUESTS: '1', ...options.env };
    this.child = spawn(command, args, { ...options, env, stdio: ['ignore', 'pipe', 'pipe'] });
    this.child.stdout!.setEncoding('utf8').on('data', (text) => (this.stdout += text));
    this.child.stderr!.setEncoding('utf8').on('data', (text) => (this.stderr += text));
    this.ended = once(this.child, 'close').then(([status]) => ({ status, stdout: this.stdout, stderr: this.stderr }));
  }

  /** Resolves once it has printed this, and rejects if it ends before. */
  prints(pattern: RegExp): Promise<RegExpExecArray> {
    return new Promise((resolve, reject) => {
      const look = () => {
        const match = pattern.exec(this.stdout);
        if (match) resolve(match);
      };
      this.child.stdout!.on('data', look);
      look();
      void this.ended.then(() =>
        reject(new Error(`it ended before printing ${pattern}:\n${this.stdout}${this.stderr}`)),
      );
    });
  }

  stop(signal: NodeJS.Signals = 'SIGTERM'): Promise<Outcome> {
    this.child.kill(signal);
    this.child.kill('SIGCONT');
    return this.ended;
  }
}

export const drover = (args: readonly string[], env: NodeJS.ProcessEnv = {}): Program =>
  new Program([DROVER, ...args], { env });
