import { createHash, randomUUID } from 'node:crypto';
import { createReadStream, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pino from 'pino';
import type { GuestStatus, Run, RunSpec } from '#libs/control';
import { powerOffGuests, QemuDriver, type QemuOptions } from '.';
import type { RunRecord } from './run-folder';

export const logger = pino({ level: 'silent' });

export const digestOf = (content: Buffer): string => `sha256:${createHash('sha256').update(content).digest('hex')}`;

/** A test host fetches from the file that the URL names. */
export const imageAt = (path: string): RunSpec['image'] => ({ digest: digestOf(readFileSync(path)), url: path });

export function runOf(spec: Partial<RunSpec>, instance: string = randomUUID()): Run {
  const disks = [{ id: instance, storage: 'local' as const }];
  const plain = { name: 'web-1', driver: 'qemu', cores: 1, memoryMiB: 96, ha: false, image: null };
  return { run: randomUUID(), instance, spec: { ...plain, disks, disksExist: false, forwards: [], ...spec } };
}

/** The next run of the same instance. */
export const rerun = ({ instance, spec }: Run): Run => runOf({ ...spec, disksExist: true }, instance);

export async function until<T>(what: string, look: () => T | Promise<T>): Promise<NonNullable<T>> {
  for (let tries = 0; tries < 2400; tries++) {
    const seen = await look();
    if (seen) return seen;
    await sleep(50);
  }
  throw new Error(`Gave up waiting for ${what}`);
}

/** A host's folder, and the driver that its agent of the moment holds. */
export class TestHost {
  readonly statuses = new Map<string, GuestStatus>();
  driver!: QemuDriver;

  constructor(readonly options: QemuOptions) {}

  async startAgent(): Promise<void> {
    this.statuses.clear();
    this.driver = await QemuDriver.create(this.options);
    const found = await this.driver.open((run, status) => this.statuses.set(run, status));
    for (const { run, status } of found) this.statuses.set(run, status);
  }

  stopAgent(): Promise<void> {
    return this.driver.close();
  }

  async boot(run: Run): Promise<Extract<GuestStatus, { state: 'running' }>> {
    this.driver.start(run);
    const status = await until('the start', () => this.statuses.get(run.run));
    if (status.state !== 'running') throw new Error(`The guest did not start: ${JSON.stringify(status)}`);
    return status;
  }

  endOf({ run }: Run): Promise<GuestStatus> {
    return until('the end of the run', () => {
      const status = this.statuses.get(run);
      return status?.state === 'exited' || status?.state === 'failed' ? status : undefined;
    });
  }

  async sh({ run }: Run, script: string): Promise<string> {
    const { exitCode, stdout, stderr } = await this.driver.exec(run, ['sh', '-c', script], 120_000);
    if (exitCode !== 0) throw new Error(`${script} gave ${exitCode}: ${stderr}`);
    return stdout.toString();
  }

  folderOf({ run }: Run): string {
    return join(this.options.dir, 'runs', run);
  }

  recordOf(run: Run): RunRecord {
    return JSON.parse(readFileSync(join(this.folderOf(run), 'run.json'), 'utf8'));
  }

  pidOf(run: Run): number {
    return this.recordOf(run).process!.pid;
  }
}

/** Hosts that share storage, in folders with names that are as awkward as can be. */
export class TestHosts {
  readonly root = mkdtempSync(join(tmpdir(), 'drover-qemu-'));
  private readonly hosts: TestHost[] = [];

  async add(options: Partial<QemuOptions> = {}): Promise<TestHost> {
    const host = new TestHost({
      dir: join(this.root, `a,b c=d:"${'long'.repeat(40)}`, `host-${this.hosts.length}`),
      sharedDir: join(this.root, 'shared, too'),
      isolateGuests: true,
      fetchImage: async (url) => createReadStream(url),
      logger,
      ...options,
    });
    this.hosts.push(host);
    await host.startAgent();
    return host;
  }

  async remove(): Promise<void> {
    for (const host of this.hosts) {
      await host.stopAgent();
      await powerOffGuests(host.options.dir, 0, logger);
    }
    rmSync(this.root, { recursive: true });
  }
}
