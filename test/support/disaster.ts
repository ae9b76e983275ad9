// Follows the pages on recovery, with their own commands.
import { spawn } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { TestCluster } from './cluster';
import { eventually } from './eventually';
import { blocksOf } from './guide';
import { LIMIT_MS, once } from './limit';
import { DROVER, Program } from './program';

/** The first block under that heading. */
const scriptOf = (page: string, heading: string): string =>
  blocksOf(page).find((block) => block.heading === heading)!.script;

export const recoveryStep = (heading: string): string => scriptOf('recover-from-a-store', heading);

export const resticSteps = (...headings: string[]): string =>
  ['Open the store', ...headings].map((heading) => scriptOf('restore-with-restic', heading)).join('\n');

/** An operator's shell, in a folder that outlives the clusters. */
export class Operator {
  readonly dir = mkdtempSync(join(tmpdir(), 'drover-operator-'));
  /** Stands for the pages' /srv/backups. */
  store = join(this.dir, 'store');

  constructor() {
    mkdirSync(join(this.dir, 'bin'));
    symlinkSync(DROVER, join(this.dir, 'bin', 'drover'));
  }

  /** Gives all that it printed, and rejects if a command fails. */
  async run(script: string, cluster?: TestCluster): Promise<string> {
    const env = { ...this.env, DROVER_DIR: cluster?.dir ?? join(this.dir, 'none') };
    const { status, stdout, stderr } = await new Program(this.shell(script), { cwd: this.dir, env }).ended;
    if (status !== 0) throw new Error(`${script}\nended with ${status}: ${stdout}${stderr}`);
    return stdout + stderr;
  }

  /** Runs a script that ends in QEMU, until its console shows that. With `typed`, it types that at a shell's prompt. */
  async watch(script: string, shown: string, typed?: string): Promise<void> {
    const shell = this.shell(script.replace(/^qemu-system/m, 'exec qemu-system'));
    const qemu = spawn('setpriv', ['--pdeathsig', 'KILL', ...shell], { cwd: this.dir, env: this.env });
    let output = '';
    for (const stream of [qemu.stdout, qemu.stderr]) stream.on('data', (chunk) => (output += chunk));
    const shows = (text: string) => eventually(() => expect(output).toContain(text), LIMIT_MS);
    try {
      if (typed !== undefined) await shows(':/# ').then(() => qemu.stdin.write(`${typed}\n`));
      await shows(shown);
    } finally {
      if (qemu.kill('SIGKILL')) await once(qemu, 'exit');
    }
  }

  remove(): void {
    rmSync(this.dir, { recursive: true, force: true });
  }

  private get env(): NodeJS.ProcessEnv {
    return { PATH: `${join(this.dir, 'bin')}:${process.env.PATH}`, RESTIC_CACHE_DIR: join(this.dir, 'cache') };
  }

  private shell(script: string): string[] {
    return ['bash', '--norc', '-e', '-o', 'pipefail', '-c', script.replaceAll('/srv/backups', this.store)];
  }
}

/** What makes a guest the same one. */
export async function identityOf({ api }: TestCluster, name: string, project = 'default'): Promise<object> {
  const { uuid, nics } = await api.get(`/v1/instances/${name}?project=${project}`);
  return { uuid, macs: nics.map(({ mac }: any) => mac) };
}
