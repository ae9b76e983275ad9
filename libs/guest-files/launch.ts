// Starts the QEMU of a guest that reads files. It has no network and no monitor. All that it talks to are socket pairs
// that it inherits, so nothing listens that another process could connect to.
import { type ChildProcess, spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import { type Accelerator, type Command, emptyMachine, Jail, QEMU, requireKvm, tiedToParent } from '#libs/jail';
import { escapeControls, Failure, lastWords, requireProgram } from '#libs/runtime';
import { placeOfBuilt, READER_FILES } from './recipe';

/** `serve` speaks NBD, read-only, on that connection. It is called twice, since the first client only asks the size. */
export type GuestDisk = Readonly<{ name: string; serve(socket: Duplex): Promise<void> }>;

/** Each takes a PCI slot, and a letter in the guest. */
export const MAX_DISKS = 26;

const MEMORY_MIB = 256;
/** An overlay holds a replayed journal, and the largest that XFS makes is 2 GiB. */
const MAX_OVERLAY_BYTES = 4 * 2 ** 30;
const KEPT_OUTPUT = 4096;
/** Under emulation, the timer check can fail on a busy host, and the self-tests of the ciphers are slow. */
const KERNEL_OPTIONS = 'console=ttyS0 quiet panic=-1 no_timer_check cryptomgr.notests mitigations=off';

/** Clear of those under which the jail passes files: the kernel, the initramfs and an overlay for each disk. */
const FIRST_SOCKET = 40;

/** Probing can take seconds where KVM is broken, so a process does it once. */
let accelerator: Promise<Accelerator> | undefined;

async function probeAccelerator(jail: Jail): Promise<Accelerator> {
  const folder = await mkdtemp(join(tmpdir(), 'drover-kvm-'));
  try {
    await requireKvm(folder, jail);
    return 'kvm';
  } catch {
    return 'emulated';
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

type Reader = Readonly<{ kernel: string; initrd: string }>;

export async function findReader(): Promise<Reader> {
  const [kernel, initrd] = [await placeOfBuilt(READER_FILES[0]), await placeOfBuilt(READER_FILES[1])];
  const missing = [kernel, initrd].find((path) => !existsSync(path));
  if (missing === undefined) return { kernel, initrd };
  throw new Failure(`The guest that reads files from backups is missing: ${missing}. Run "drover setup" as this user.`);
}

const diskAt = (socket: number): object => ({
  driver: 'raw',
  file: { driver: 'nbd', server: { type: 'fd', str: String(FIRST_SOCKET + socket) } },
});

function diskArguments(overlay: string, index: number): string[] {
  const node = {
    driver: 'qcow2',
    'node-name': `disk${index}`,
    cache: { 'no-flush': true },
    file: { driver: 'file', filename: overlay, locking: 'off' },
    backing: { ...diskAt(index), 'read-only': true },
  };
  // By default a write that finds no room would pause the guest.
  return ['-blockdev', JSON.stringify(node), '-device', `virtio-blk-pci,drive=disk${index},werror=report`];
}

/** A process that is killed at the signal. `sockets` are our ends of those that it finds from FIRST_SOCKET on. */
export class Launched {
  readonly sockets: readonly Socket[];
  /** Gives what it said last, or nothing if it succeeded. */
  readonly ended: Promise<string | undefined>;
  private readonly child: ChildProcess;

  constructor(command: Command, socketCount: number, signal: AbortSignal) {
    signal.throwIfAborted();
    const { program, args } = tiedToParent(command);
    const unused = Array<'ignore'>(FIRST_SOCKET - 3).fill('ignore');
    this.child = spawn(
      requireProgram('prlimit'),
      ['--core=0', `--fsize=${MAX_OVERLAY_BYTES}`, '--', program, ...args],
      {
        cwd: '/',
        // The worker's environment may hold credentials.
        env: {},
        stdio: ['ignore', 'pipe', 'pipe', ...unused, ...Array<'pipe'>(socketCount).fill('pipe')],
        signal,
        killSignal: 'SIGKILL',
      },
    );
    this.ended = this.watch();
    const streams = this.child.pid === undefined ? [] : this.child.stdio;
    this.sockets = streams.slice(FIRST_SOCKET).filter((socket) => socket instanceof Socket);
    // A broken connection means that the process has ended, and that says more.
    for (const socket of this.sockets) socket.on('error', () => undefined);
  }

  get hasExited(): boolean {
    return this.child.exitCode !== null || this.child.signalCode !== null;
  }

  private watch(): Promise<string | undefined> {
    const { child } = this;
    let output = '';
    const keep = (chunk: Buffer): void => void (output = (output + chunk.toString()).slice(-KEPT_OUTPUT));
    child.stdout?.on('data', keep);
    child.stderr?.on('data', keep);
    return new Promise((resolve) => {
      child.on('error', (error) => child.pid === undefined && resolve(error.message));
      child.on('exit', () => setImmediate(() => this.sockets.forEach((socket) => socket.destroy())));
      child.on('close', (status, signal) => {
        const panic = /Kernel panic.*/.exec(output)?.[0];
        const words = signal ? `it was killed by ${signal}` : escapeControls(lastWords(panic ?? output));
        resolve(status === 0 && !panic ? undefined : words || `it exited with status ${status}`);
      });
    });
  }
}

/** An overlay takes the writes of a journal's replay. Its one socket is for the disk. */
export function overlayCommand(jail: Jail, overlay: string): Command {
  const jailed = jail.newCommand();
  const backing = `json:${JSON.stringify(diskAt(0))}`;
  const args = ['create', '-q', '-f', 'qcow2', '-F', 'raw', '-b', backing, jailed.file(overlay, 'create')];
  return jailed.command('qemu-img', args);
}

/** Its sockets are one for each disk, then the port for calls, then the port for data. */
export async function guestCommand(jail: Jail, reader: Reader, overlays: readonly string[]): Promise<Command> {
  const chosen = await (accelerator ??= probeAccelerator(jail));
  const jailed = jail.newCommand();
  const port = (number: number): string[] => [
    ...['-chardev', `socket,id=port${number},fd=${FIRST_SOCKET + overlays.length + number - 1}`],
    ...['-device', `virtserialport,chardev=port${number},nr=${number}`],
  ];
  const args = [
    emptyMachine(chosen, { machine: 'q35,sata=off,smbus=off,i8042=off', cpu: chosen === 'kvm' ? 'host' : 'qemu64' }),
    ['-m', `${MEMORY_MIB}M`, '-no-reboot', '-serial', 'stdio'],
    [
      '-kernel',
      jailed.file(reader.kernel, 'read'),
      '-initrd',
      jailed.file(reader.initrd, 'read'),
      '-append',
      KERNEL_OPTIONS,
    ],
    ['-device', 'virtio-serial-pci,max_ports=3', ...port(1), ...port(2)],
    ...overlays.map((overlay, index) => diskArguments(jailed.file(overlay, 'write'), index)),
  ];
  return jailed.command(QEMU, args.flat(), { kvm: chosen === 'kvm' });
}
