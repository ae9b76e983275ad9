import { randomBytes, randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { DesiredState, DiskSpec, Endpoint, MemoryFile, Run, RunSpec, Transfer } from '#libs/control';
import { runProgram } from '#libs/runtime';
import { imageAt, rerun, type TestHost } from '../hosts.testing';

export const newKey = (): string => randomBytes(32).toString('hex');

/** Fills 12 MiB of memory, and halts. That takes seconds to send even for QEMU 10, which never goes below 1.25 MiB/s. */
const FILLER = [
  [0xfa, 0x31, 0xc0, 0x8e, 0xd8], // cli; xor ax, ax; mov ds, ax
  [0x0f, 0x01, 0x16, 0x2a, 0x7c], // lgdt, from the last line but one
  [0x0f, 0x20, 0xc0, 0x0c, 0x01, 0x0f, 0x22, 0xc0], // enter protected mode
  [0xbb, 0x08, 0x00, 0x8e, 0xc3], // mov bx, 8; mov es, bx
  [0x66, 0xbf, 0x00, 0x00, 0x10, 0x00], // mov edi, 0x100000
  [0x66, 0xb9, 0x00, 0x00, 0x30, 0x00], // mov ecx, 0x300000
  [0xf3, 0x67, 0x66, 0xab], // rep stosd
  [0xf4, 0xeb, 0xfd], // hlt, for ever
  [0x0f, 0x00, 0x2a, 0x7c, 0x00, 0x00, 0x00, 0x00], // the table's size and address, in its unused first entry
  [0xff, 0xff, 0x00, 0x00, 0x00, 0x92, 0xcf, 0x00], // a segment that spans 4 GiB
];

export async function bootSectorImage(folder: string, code = FILLER): Promise<RunSpec['image']> {
  const disk = Buffer.alloc(1 << 20);
  disk.set(code.flat());
  disk.set([0x55, 0xaa], 510);
  const [raw, qcow2] = [join(folder, 'boot.raw'), join(folder, 'boot.qcow2')];
  writeFileSync(raw, disk);
  await runProgram('qemu-img', ['convert', '-f', 'raw', '-O', 'qcow2', raw, qcow2]);
  return imageAt(qcow2);
}

type Source = NonNullable<RunSpec['incoming']>['source'];

export type Placed = Readonly<{ host: TestHost; run: Run }>;

/** Plays the log's part in one attempt at a migration. */
export class Move {
  readonly attempt = randomUUID();
  private order: DesiredState = { want: 'running' };

  private constructor(
    readonly source: Placed,
    readonly target: Placed,
    readonly endpoint: Endpoint,
    readonly key: string,
  ) {}

  /** Resolves once the target listens. With `disks`, the guest's are copied to those, whatever their storage. */
  static async prepare(source: Placed, host: TestHost, disks?: DiskSpec[], from?: Source): Promise<Move> {
    const key = newKey();
    const copyDisks = disks !== undefined || source.run.spec.disks.some(({ storage }) => storage === 'local');
    const run = rerun(source.run, { incoming: { key, copyDisks, source: from }, ...(disks && { disks }) });
    host.start(run, { want: 'running', hold: true });
    const endpoint = await host.sees(run, 'a port', (status) => status.state === 'starting' && status.listening);
    return new Move(source, { host, run }, endpoint, key);
  }

  static async whole(source: Placed, host: TestHost, disks?: DiskSpec[], from?: Source): Promise<Placed> {
    const move = await Move.prepare(source, host, disks, from);
    move.send();
    return move.switchOver();
  }

  send({ maxMiBPerSecond = 1024, key = this.key } = {}): void {
    const copied = this.target.run.spec.disks.flatMap(({ name, copyOf }) => (copyOf ? name : []));
    const disks = copied.length > 0 ? copied : undefined;
    this.order = { want: 'running', send: { attempt: this.attempt, to: this.endpoint, key, maxMiBPerSecond, disks } };
    this.repeatOrder();
  }

  /** Resolves once some of the guest has been sent, with seconds to go. */
  async sendSlowly(): Promise<void> {
    this.send({ maxMiBPerSecond: 0.05 });
    const { host, run } = this.source;
    const transfer = await host.transferOf(run, this.attempt, ({ state, percent }) => state !== 'sending' || !!percent);
    expect(transfer.state).toBe('sending');
  }

  async hurry(): Promise<void> {
    const { host, run } = this.source;
    await host.driver.monitor(run.run, 'migrate-set-parameters', { 'max-bandwidth': 2 ** 30 });
  }

  repeatOrder(): void {
    this.source.host.steer(this.source.run, this.order);
  }

  outcome(): Promise<Transfer> {
    return this.source.host.transferOf(this.source.run, this.attempt);
  }

  /** Resolves once both ends are paused, and wait for the log. */
  async arrives(): Promise<void> {
    const { host, run } = this.target;
    expect(await this.outcome()).toEqual({ attempt: this.attempt, state: 'sent' });
    await host.sees(run, 'its arrival', (status) => status.state === 'starting' && status.received);
  }

  async switchOver(): Promise<Placed> {
    const { source, target } = this;
    await this.arrives();
    target.host.steer(target.run, { want: 'running' });
    source.host.steer(source.run, { want: 'gone' });
    await target.host.reaches(target.run, 'running');
    const end = { state: 'exited', ...(source.run.spec.resume && { booted: true }) };
    expect(await source.host.endOf(source.run)).toEqual(end);
    return target;
  }

  async abort(): Promise<Transfer> {
    const { source, target } = this;
    source.host.steer(source.run, { want: 'running' });
    target.host.steer(target.run, { want: 'gone' });
    await target.host.endOf(target.run);
    return source.host.transferOf(source.run, this.attempt, ({ state }) => state === 'failed');
  }
}

export function orderSave({ host, run }: Placed): { attempt: string; to: MemoryFile } {
  const save = { attempt: randomUUID(), to: { id: `memory-${run.run}`, storage: 'shared' as const } };
  host.steer(run, { want: 'suspended', save });
  return save;
}

/** Gives the run that would resume it. */
export async function suspend(guest: Placed): Promise<Run> {
  const { to } = orderSave(guest);
  expect(await guest.host.endOf(guest.run)).toEqual({ state: 'suspended' });
  return rerun(guest.run, { resume: to });
}
