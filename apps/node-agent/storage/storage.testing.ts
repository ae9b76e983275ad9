import { type ChildProcessWithoutNullStreams, execFileSync, spawn, type StdioOptions } from 'node:child_process';
import { createHash, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import {
  closeSync,
  createReadStream,
  existsSync,
  openSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { buffer } from 'node:stream/consumers';
import pino from 'pino';
import type { DiskSpec, JobOrder, Run, RunSpec } from '#libs/control';
import { runFieldsOf } from '#libs/instance-fields';
import { Jail } from '#libs/jail';
import { type LiveGuest, Storage, type StorageOptions } from '.';
import { KeyedPort } from '../system/keyed-port';
import { diskArgument } from './qemu-img';

export const patient = new AbortController().signal;

export const digestOf = (content: Buffer): string => `sha256:${createHash('sha256').update(content).digest('hex')}`;

const run = (program: string, ...args: string[]): string => execFileSync(program, args, { encoding: 'utf8' });

export function diskOf(fields: Partial<DiskSpec> = {}): DiskSpec {
  return { id: randomUUID(), name: 'root', storage: 'local', sizeMiB: 1, image: null, exists: false, ...fields };
}

export function runOf(disks: DiskSpec[], fields: Partial<RunSpec> = {}): Run {
  const machine = { ...runFieldsOf({ name: 'web', memoryMiB: 16 }), ha: false };
  const spec = { ...machine, image: null, disks, nics: [], forwards: [], sshKeys: [], manual: false, ...fields };
  return { run: randomUUID(), instance: randomUUID(), spec };
}

export function jobOf(kind: JobOrder['kind'], tag: string | null, disks: DiskSpec[]): JobOrder {
  return { job: randomUUID(), instance: 'web', kind, tag, disks, cancel: false };
}

/** A disk's file, as qemu-img and qemu-io see it. Tests tell its states apart by the byte that fills its first 64 KiB. */
export class DiskFile {
  constructor(readonly path: string) {}

  get sizeMiB(): number {
    return this.info()['virtual-size'] / 2 ** 20;
  }

  get tags(): string[] {
    return (this.info().snapshots ?? []).map(({ name }) => name);
  }

  byteAt(offset = 0): number {
    const dump = run('qemu-io', '-r', '-c', `read -v ${offset} 1`, diskArgument(this.path));
    return parseInt(dump.split(/\s+/)[1]!, 16);
  }

  fill(byte: number): void {
    run('qemu-io', '-c', `write -P ${byte} 0 64k`, diskArgument(this.path));
  }

  snapshot(flag: '-c' | '-d' | '-a', tag: string): void {
    run('qemu-img', 'snapshot', flag, tag, diskArgument(this.path));
  }

  private info(): { 'virtual-size': number; snapshots?: { name: string }[] } {
    return JSON.parse(run('qemu-img', 'info', '-U', '--output=json', this.path));
  }
}

export type TestStorage = Readonly<{
  storage: Storage;
  /** As when its agent stops. */
  close(): Promise<unknown>;
  dir: string;
  fileOf(disk: DiskSpec): DiskFile;
  list(folder: 'disks' | 'images'): string[];
}>;

/** Hosts that share storage, in folders with awkward names, and a gateway of files. It is emptied after each test. */
export class Site {
  root = '';
  uploads: DiskFile[] = [];
  private readonly quits: (() => Promise<unknown>)[] = [];

  constructor() {
    beforeEach(() => {
      this.root = mkdtempSync(join(tmpdir(), 'drover-storage-'));
      this.uploads = [];
    });
    afterEach(async () => {
      for (const quit of this.quits.splice(0)) await quit();
      rmSync(this.root, { recursive: true });
    });
  }

  /** The same name again is the same host, after a restart of its agent. */
  async host(name = 'a', options: Partial<StorageOptions> = {}): Promise<TestStorage> {
    const dir = join(this.root, `host, b=c:"${name}'`);
    const sharedDir = join(this.root, 'shared, too');
    const logger = pino({ level: 'silent' });
    const port = new KeyedPort({ dir, address: '127.0.0.1', logger });
    const storage = await Storage.open({
      dir,
      port,
      sharedDir,
      jail: await Jail.open(undefined, logger),
      fetchImage: async (url) => createReadStream(url),
      uploadBlob: async (bytes) => this.store(await buffer(bytes)),
      logger,
      ...options,
    });
    const close = (): Promise<unknown> => Promise.all([storage.close(), port.close()]);
    this.quits.push(close);
    return {
      storage,
      close,
      dir,
      fileOf: (disk) => new DiskFile(join(disk.storage === 'local' ? dir : sharedDir, 'disks', `${disk.id}.qcow2`)),
      list: (folder) => readdirSync(join(dir, folder)).sort(),
    };
  }

  /** An image of 1 MiB that is full of one byte. */
  image(byte: number): NonNullable<DiskSpec['image']> {
    const path = join(this.root, `image-${byte}.qcow2`);
    if (!existsSync(path)) {
      run('qemu-img', 'create', '-q', '-f', 'qcow2', path, '1M');
      run('qemu-io', '-c', `write -P ${byte} 0 1M`, path);
    }
    return { digest: digestOf(readFileSync(path)), url: path };
  }

  /** A real QEMU that holds the disks open and executes nothing. */
  async guest(args: readonly string[]): Promise<LiveGuest & { calls: string[]; quit(): Promise<unknown> }> {
    const machine = ['-machine', 'q35', '-m', '16', '-nodefaults', '-display', 'none', '-S', '-qmp', 'stdio'];
    // As in the jail, a file is reached by a descriptor, and so may be renamed.
    const descriptors: number[] = [];
    const lend = (_: string, path: string) =>
      `"filename":"/proc/self/fd/${2 + descriptors.push(openSync(JSON.parse(path), 'r'))}"`;
    const lent = args.map((arg) => arg.replace(/"filename":("(?:[^"\\]|\\.)*")/g, lend));
    const stdio: StdioOptions = ['pipe', 'pipe', 'inherit', ...descriptors];
    const child = spawn('qemu-system-x86_64', [...machine, ...lent], { stdio }) as ChildProcessWithoutNullStreams;
    for (const descriptor of descriptors) closeSync(descriptor);
    const ended = once(child, 'exit');
    const quit = (): Promise<unknown> => {
      child.stdin.on('error', () => undefined).write('{"execute":"quit"}');
      return ended;
    };
    this.quits.push(quit);
    const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
    const calls: string[] = [];
    const qmp = async (execute: string, parameters: object): Promise<unknown> => {
      calls.push(execute);
      child.stdin.write(`${JSON.stringify({ execute, arguments: parameters })}\n`);
      for (;;) {
        const line = String((await lines.next()).value);
        // The monitor's qemu-io prints its figures here too.
        if (!line.startsWith('{') && line !== 'undefined') continue;
        const reply: { return?: unknown; error?: { desc: string } } = JSON.parse(line);
        if (reply.error) throw new Error(reply.error.desc);
        if ('return' in reply) return reply.return;
      }
    };
    const frozen = <T>(work: () => Promise<T>): Promise<T> => {
      calls.push('freeze');
      return work().finally(() => calls.push('thaw'));
    };
    await qmp('qmp_capabilities', {});
    return { qmp, frozen, pass: async (path) => path, pass: (path) => Promise.resolve(path), calls, quit };
  }

  private store(content: Buffer): string {
    const path = join(this.root, `upload-${this.uploads.length}`);
    writeFileSync(path, content);
    this.uploads.push(new DiskFile(path));
    return digestOf(content);
  }
}
