import { createHash, randomUUID } from 'node:crypto';
import { createReadStream, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pino from 'pino';
import { dialStream, type GatewayEnd } from '#libs/byte-stream';
import type { DesiredState, DiskSpec, GuestStatus, Run, RunSpec, StreamPurpose, Transfer } from '#libs/control';
import { runFieldsOf } from '#libs/instance-fields';
import { isAlive } from '#libs/runtime';
import type { Fencing } from '../../fencing';
import type { RunRecord } from '../../runs/run-record';
import { assembleHost, type AssemblyOptions, powerOffGuests } from '../../wiring';
import type { QemuDriver } from '.';

export const logger = pino({ level: 'silent' });

export const digestOf = (content: Buffer): string => `sha256:${createHash('sha256').update(content).digest('hex')}`;

/** A test host fetches from the file that the URL names. */
export const imageAt = (path: string): RunSpec['image'] => ({ digest: digestOf(readFileSync(path)), url: path });

export const diskOf = (id: string, disk: Partial<DiskSpec> = {}): DiskSpec => ({
  ...{ id, name: 'root', storage: 'local', sizeMiB: null, image: null, exists: false },
  ...disk,
});

export function runOf(spec: Partial<RunSpec>, instance: string = randomUUID()): Run {
  const { image = null } = spec;
  const plain: RunSpec = {
    ...{ ...runFieldsOf({ name: 'web-1', memoryMiB: 96 }), ha: false, image },
    disks: [diskOf(instance, { image })],
    nics: [{ mac: '52:54:00:00:00:01', network: 'default', bridge: null, vlan: null, ip: null, dns: [] }],
    ...{ forwards: [], sshKeys: [], manual: false },
  };
  return { run: randomUUID(), instance, spec: { ...plain, ...spec } };
}

/** The next run of the same instance. */
export function rerun({ instance, spec }: Run, change: Partial<RunSpec> = {}): Run {
  const disks = spec.disks.map((disk) => ({ ...disk, exists: true }));
  return runOf({ ...spec, disks, resume: undefined, incoming: undefined, ...change }, instance);
}

export const failed = (reason: RegExp, booted: boolean) => ({
  state: 'failed',
  reason: expect.stringMatching(reason),
  booted,
});

export async function until<T>(what: string, look: () => T | Promise<T>): Promise<NonNullable<T>> {
  for (const end = performance.now() + 120_000; performance.now() < end;) {
    const seen = await look();
    if (seen) return seen;
    await sleep(20);
  }
  throw new Error(`Gave up waiting for ${what}`);
}

type LiveStatus = Extract<GuestStatus, { forwards: unknown }>;

const hasEnded = ({ state }: GuestStatus): boolean => ['exited', 'failed', 'suspended'].includes(state);

/** A host's folder, and the driver that its agent of the moment holds. */
export class TestHost {
  readonly statuses = new Map<string, GuestStatus>();
  /** Every status that any agent of this host has told of. */
  readonly history: GuestStatus[] = [];
  driver!: QemuDriver;
  fencing: Fencing | undefined;

  constructor(readonly options: AssemblyOptions) {}

  async startAgent(): Promise<void> {
    this.statuses.clear();
    ({ driver: this.driver, fencing: this.fencing } = await assembleHost(this.options));
    const found = await this.driver.open((run, status) => {
      this.statuses.set(run, status);
      this.history.push(status);
    });
    for (const { run, status } of found) this.statuses.set(run, status);
  }

  stopAgent(): Promise<void> {
    return this.driver.close();
  }

  async restartAgent(): Promise<void> {
    await this.stopAgent();
    await this.startAgent();
  }

  start(run: Run, desired: DesiredState = { want: 'running' }): void {
    this.driver.start(run);
    this.steer(run, desired);
  }

  steer({ run }: Run, desired: DesiredState): void {
    this.driver.steer(run, desired);
  }

  /** Waits until `pick` finds something in the run's status, and rejects if the run ends before that. */
  sees<T>({ run }: Run, what: string, pick: (status: GuestStatus) => T | false | undefined): Promise<T> {
    return until(what, () => {
      const status = this.statuses.get(run);
      const found = status && pick(status);
      if (!found && status && hasEnded(status)) throw new Error(`Instead of ${what}: ${JSON.stringify(status)}`);
      return found || undefined;
    });
  }

  reaches(run: Run, state: LiveStatus['state']): Promise<LiveStatus> {
    return this.sees(run, state, (status) => 'forwards' in status && status.state === state && status);
  }

  waitsForLock(run: Run): Promise<true> {
    return this.sees(run, 'the wait for a lock', (status) => status.state === 'starting' && status.awaitsLock);
  }

  boot(run: Run): Promise<LiveStatus> {
    this.start(run);
    return this.reaches(run, 'running');
  }

  /** Waits until the attempt is `sent` or `failed`, or as `isDue` says. */
  transferOf(run: Run, attempt: string, isDue = ({ state }: Transfer) => state !== 'sending'): Promise<Transfer> {
    return this.sees(run, 'news of the transfer', (status) => {
      const transfer = 'transfer' in status ? status.transfer : undefined;
      return transfer?.attempt === attempt && isDue(transfer) && transfer;
    });
  }

  endOf(run: Run): Promise<GuestStatus> {
    return this.sees(run, 'the end of the run', (status) => hasEnded(status) && status);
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

  lives(run: Run): boolean {
    return isAlive(this.recordOf(run).process!);
  }

  /** What QEMU itself says of the guest. */
  async qemuState({ run }: Run): Promise<string> {
    return ((await this.driver.monitor(run, 'query-status', {})) as { status: string }).status;
  }

  pidOf(run: Run): number {
    return this.recordOf(run).process!.pid;
  }
}

/** Hosts that share storage, in folders with names that are as awkward as can be. */
export class TestHosts {
  readonly root = mkdtempSync(join(tmpdir(), 'drover-qemu-'));
  private readonly hosts: TestHost[] = [];

  async add(options: Partial<AssemblyOptions> = {}): Promise<TestHost> {
    const host = new TestHost({
      dir: join(this.root, `a,b c=d:"${'long'.repeat(40)}`, `host-${this.hosts.length}`),
      sharedDir: join(this.root, 'shared, too'),
      isolateGuests: false,
      fetchImage: async (url) => createReadStream(url),
      uploadBlob: () => Promise.reject(new Error('this host has no gateway')),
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
      await host.fencing?.close();
      await powerOffGuests(host.options.dir, 0, logger);
    }
    rmSync(this.root, { recursive: true });
  }
}

/** A stream to a host, as a gateway opens it. */
export async function streamTo(driver: QemuDriver, purpose: StreamPurpose): Promise<GatewayEnd> {
  const answer = await driver.openStream(purpose);
  if ('full' in answer) throw new Error(answer.full);
  return dialStream(answer.stream, 'the host');
}
