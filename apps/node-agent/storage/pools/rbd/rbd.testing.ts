import { type ChildProcess, execFileSync, spawn } from 'node:child_process';
import { createHash, randomUUID } from 'node:crypto';
import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import pino from 'pino';
import { Jail } from '#libs/jail';
import { Ceph } from '../../../../../test/support/ceph';
import { once } from '../../../../../test/support/limit';
import { imgArgumentsOf, qemuArgumentsOf } from '../../opening';
import type { LiveGuest } from '../../live-guest';
import type { Disk } from '../pool';
import type { RbdOrder } from './ceph-client';
import { RbdPool } from '.';

export const MIB = 2 ** 20;

type Openable = Pick<Disk, 'open'>;

export type TestGuest = LiveGuest &
  Readonly<{ child: ChildProcess; io(node: string, command: string): Promise<unknown>; quit(): Promise<unknown> }>;

/** A Ceph for the whole file, and a project of its own for each test. Every QEMU and qemu-io is jailed. */
export class CephSite {
  ceph!: Ceph;
  jail!: Jail;
  /** That of a host which has looked at it. */
  pool!: RbdPool;
  namespace = '';
  private readonly pools: RbdPool[] = [];
  private readonly children: ChildProcess[] = [];

  constructor() {
    beforeAll(async () => {
      [this.ceph, this.jail] = await Promise.all([Ceph.start(), Jail.open(undefined)]);
      this.pool = this.host();
      await this.pool.refresh();
    });
    beforeEach(() => void (this.namespace = randomUUID()));
    afterEach(() => this.children.splice(0).forEach((child) => child.kill('SIGKILL')));
    afterAll(async () => {
      for (const pool of this.pools) await pool.close();
      await this.ceph.stop();
    });
  }

  /** The pool as one more host has it. */
  host(change: Partial<RbdOrder> = {}): RbdPool {
    const dir = mkdtempSync(join(this.ceph.dir, 'host, "a"'));
    const options = { dir, jail: this.jail, logger: pino({ level: 'silent' }), fileOf: (id: string) => join(dir, id) };
    const pool = new RbdPool({ ...this.ceph.order(), ...change }, options);
    this.pools.push(pool);
    return pool;
  }

  disk(id: string, pool = this.pool): Disk {
    return pool.disk({ id, namespace: this.namespace });
  }

  async blank(id: string, sizeMiB = 8): Promise<Disk> {
    await this.disk(id).create(sizeMiB * MIB, null);
    return this.disk(id);
  }

  /** A cached image of 8 MiB, whose first MiB is full of one byte. */
  image(byte: number): { file: string; digest: string; base: string } {
    const hex = createHash('sha256').update(String(byte)).digest('hex');
    const file = join(this.ceph.dir, `sha256-${hex}.qcow2`);
    execFileSync('qemu-img', ['create', '-q', '-f', 'qcow2', file, '8M']);
    execFileSync('qemu-io', ['-c', `write -P ${byte} 0 1M`, file]);
    return { file, digest: `sha256:${hex}`, base: `base.image.sha256-${hex}` };
  }

  /** Runs `rbd` as Ceph's admin, in the test's namespace. */
  rbd(...args: string[]): Promise<string> {
    return this.ceph.admin('rbd', '--pool=vms', `--namespace=${this.namespace}`, ...args);
  }

  async images(): Promise<string[]> {
    return JSON.parse(await this.rbd('ls', '--format=json'));
  }

  /** The objects in Ceph that belong to some image. */
  async objects(): Promise<string[]> {
    const names = await this.ceph.admin('rados', '--pool=vms', `--namespace=${this.namespace}`, 'ls');
    return names.split('\n').filter((name) => name.includes('.'));
  }

  /** Rejects if any of qemu-io's commands fails, as a `read -P` does that finds other bytes. */
  async io(disk: Openable, ...commands: string[]): Promise<string> {
    const jailed = this.jail.newCommand();
    const args = imgArgumentsOf(await disk.open('disk', null, jailed.file));
    return jailed.run('qemu-io', [...commands.flatMap((command) => ['-c', command]), ...args], {
      network: true,
      timeoutMs: 120_000,
    });
  }

  /** A QEMU that has them open as `disk0` and so on, and executes nothing. */
  async guest(...disks: Openable[]): Promise<TestGuest> {
    const jailed = this.jail.newCommand();
    const words = ['-machine', 'none', '-nodefaults', '-display', 'none', '-qmp', 'stdio'];
    for (const [index, disk] of disks.entries())
      words.push(...qemuArgumentsOf(await disk.open(`disk${index}`, null, jailed.file)));
    const { program, args } = jailed.command('qemu-system-x86_64', words, { network: true });
    const child = spawn(program, args, { env: {}, stdio: ['pipe', 'pipe', 'ignore'] });
    this.children.push(child);
    const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
    const qmp = async (execute: string, parameters: object): Promise<unknown> => {
      child.stdin.write(`${JSON.stringify({ execute, arguments: parameters })}\n`);
      for (;;) {
        // qemu-io's commands print to the same stream.
        const line = String((await lines.next()).value ?? '{"error":{"desc":"QEMU has ended"}}');
        const reply: { return?: unknown; error?: { desc: string } } = line.startsWith('{') ? JSON.parse(line) : {};
        if (reply.error) throw new Error(reply.error.desc);
        if ('return' in reply) return reply.return;
      }
    };
    await qmp('qmp_capabilities', {});
    return {
      child,
      qmp,
      io: (node, command) => qmp('human-monitor-command', { 'command-line': `qemu-io ${node} "${command}"` }),
      quit: () => Promise.all([once(child, 'exit'), qmp('quit', {})]),
      frozen: (work) => work(),
      pass: () => Promise.reject(new Error('an rbd disk needs no file')),
    };
  }
}
