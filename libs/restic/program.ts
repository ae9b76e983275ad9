// Runs the restic program. It gets an environment of its own, so that no setting of this process can redirect it, and
// secrets go in that and never in its arguments.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { isAbsolute } from 'node:path';
import { tiedToParent } from '#libs/jail';
import { escapeControls, Failure, lastWords, requireProgram } from '#libs/runtime';
import { type Address, checkUrl, type S3Login } from './backends/location';
import { bytesMovedBy } from './restic-process';

export type ProgramStore = Address & Readonly<{ password: string; maxMiBPerSecond: number | null }>;

type Watch = Readonly<{ signal: AbortSignal; onProgress(doneBytes: number, totalBytes: null): void }>;
type Outcome = Readonly<{ succeeded: boolean; errors: string }>;

const PROGRESS_EVERY_MS = 500;
/** For removing its lock. Under a limit on bandwidth it may take minutes to get to that, and it is safe to kill. */
const GRACE_MS = 3000;
const KEPT_CHARACTERS = 8000;
const IDS_PER_RUN = 1000;

/** How a check ends that ran, and found fault. */
const FOUND_ERRORS = /repository contains errors|LoadIndex returned errors|failed to load index|repository is damaged/i;
/** Go's stack traces, and the advice that follows an error. */
const NOISE = /^(\s+\/|\t|github\.com\/|main\.|runtime\.|the `unlock` command|Please |restic repair|\s*$)/;

const loginsOf = (stores: readonly (Address | undefined)[]): S3Login[] =>
  stores.flatMap((store) => (store?.s3 && !isAbsolute(store.url) ? [store.s3] : []));

/** restic takes one login for both ends of a copy. */
export function requireOneLogin(...stores: (Address | undefined)[]): void {
  const [login, other = login] = loginsOf(stores);
  if (login?.accessKeyId !== other?.accessKeyId || login?.secretAccessKey !== other?.secretAccessKey)
    throw new Failure('restic cannot copy between two S3 stores that have different logins. Give both the same one.');
}

function environmentOf(store: ProgramStore, source: ProgramStore | undefined): NodeJS.ProcessEnv {
  const [login, other = login] = loginsOf([store, source]);
  return {
    TMPDIR: process.env.TMPDIR,
    SSL_CERT_FILE: process.env.NODE_EXTRA_CA_CERTS,
    RESTIC_REPOSITORY: checkUrl(store),
    RESTIC_PASSWORD: store.password,
    RESTIC_FROM_REPOSITORY: source && checkUrl(source),
    RESTIC_FROM_PASSWORD: source?.password,
    AWS_ACCESS_KEY_ID: login?.accessKeyId,
    AWS_SECRET_ACCESS_KEY: login?.secretAccessKey,
    // Without one, restic asks each bucket for its own.
    AWS_DEFAULT_REGION: login?.region === other?.region ? (login?.region ?? undefined) : undefined,
  };
}

function limitFlagsOf(stores: readonly (ProgramStore | undefined)[]): string[] {
  const kiB = Math.ceil(Math.min(...stores.map((store) => store?.maxMiBPerSecond ?? Infinity)) * 1024);
  return Number.isFinite(kiB) ? [`--limit-upload=${kiB}`, `--limit-download=${kiB}`] : [];
}

function readable(errors: string, env: NodeJS.ProcessEnv): string {
  const secrets = [env.RESTIC_PASSWORD, env.RESTIC_FROM_PASSWORD, env.AWS_SECRET_ACCESS_KEY];
  const hidden = secrets.reduce<string>((text, secret) => (secret ? text.replaceAll(secret, '***') : text), errors);
  const lines = hidden.split('\n').filter((line) => !NOISE.test(line));
  return escapeControls(lines.join('\n'), '\n');
}

/** One job's runs of the program on one store. */
export class Restic {
  private movedBytes = 0;

  constructor(
    private readonly program: string,
    private readonly store: ProgramStore,
    private readonly watch: Watch,
  ) {}

  init(): Promise<void> {
    return this.run(['init', '--repository-version=2']);
  }

  /** Gives restic's complaint, or null if it has none. */
  async check(readData: boolean): Promise<string | null> {
    const { succeeded, errors } = await this.attempt(['check', ...(readData ? ['--read-data'] : [])]);
    if (succeeded) return null;
    if (!FOUND_ERRORS.test(errors)) throw new Failure(`restic check failed: ${lastWords(errors)}`);
    const [first = '', ...rest] = errors.split('\n');
    return `${first.trim().slice(0, 400)}; ${lastWords(rest.join('\n'))}`;
  }

  async forget(snapshots: readonly string[]): Promise<void> {
    for (let at = 0; at < snapshots.length; at += IDS_PER_RUN)
      await this.run(['forget', '--', ...snapshots.slice(at, at + IDS_PER_RUN)]);
  }

  /** It writes all the data that it moves before it deletes any, so that may have to be bounded. */
  prune(maxRepackBytes?: number): Promise<void> {
    return this.run(['prune', ...(maxRepackBytes === undefined ? [] : [`--max-repack-size=${maxRepackBytes}`])]);
  }

  async copyFrom(source: ProgramStore, snapshots: readonly string[]): Promise<void> {
    for (let at = 0; at < snapshots.length; at += IDS_PER_RUN)
      await this.run(['copy', '--', ...snapshots.slice(at, at + IDS_PER_RUN)], source);
  }

  private async run(args: readonly [string, ...string[]], source?: ProgramStore): Promise<void> {
    const { succeeded, errors } = await this.attempt(args, source);
    if (!succeeded) throw new Failure(`restic ${args[0]} failed: ${lastWords(errors)}`);
  }

  private async attempt(args: readonly string[], source?: ProgramStore): Promise<Outcome> {
    const { signal } = this.watch;
    signal.throwIfAborted();
    const env = environmentOf(this.store, source);
    const command = tiedToParent({
      program: isAbsolute(this.program) ? this.program : requireProgram(this.program),
      args: ['--no-cache', ...limitFlagsOf([this.store, source]), ...args],
    });
    const child = spawn(command.program, command.args, { env, stdio: ['ignore', 'ignore', 'pipe'] });
    let errors = '';
    child.stderr.setEncoding('utf8').on('data', (text: string) => (errors = (errors + text).slice(-KEPT_CHARACTERS)));
    let killer: NodeJS.Timeout | undefined;
    const interrupt = (): void => {
      child.kill('SIGINT');
      killer = setTimeout(() => child.kill('SIGKILL'), GRACE_MS);
    };
    signal.addEventListener('abort', interrupt);
    const stopReporting = this.reportProgress(child.pid ?? 0);
    await once(child, 'close').finally(() => {
      stopReporting();
      clearTimeout(killer);
      signal.removeEventListener('abort', interrupt);
    });
    signal.throwIfAborted();
    const ending = child.signalCode ? `it was killed by ${child.signalCode}` : `it exited with ${child.exitCode ?? ''}`;
    return { succeeded: child.exitCode === 0, errors: (!child.signalCode && readable(errors, env)) || ending };
  }

  /** Gives what stops it. */
  private reportProgress(pid: number): () => void {
    const before = this.movedBytes;
    let isRunning = true;
    const report = (bytes: number | undefined): void => {
      if (isRunning && bytes !== undefined) this.watch.onProgress((this.movedBytes = before + bytes), null);
    };
    const timer = setInterval(() => void bytesMovedBy(pid).then(report), PROGRESS_EVERY_MS);
    return () => {
      isRunning = false;
      clearInterval(timer);
    };
  }
}
