// A Debian machine with a kernel of its own. It outlives a test file, and ends with the lab.
import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { eventually } from '../../support/eventually';
import { Program } from '../../support/program';

const { DROVER_LAB = '', DROVER_LAB_IMAGE = '' } = process.env;
if (!DROVER_LAB) throw new Error('Run these tests with `npm run lab`.');

export const LAB = DROVER_LAB;

/** Node.js runs tens of times slower there. As elsewhere, the limit asserts no speed. */
export const SLOW_MS = 600_000;

export const patiently = <T>(attempt: () => T | Promise<T>): Promise<T> => eventually(attempt, SLOW_MS);

/** Shows progress or a figure at once, where Jest would hold it back. */
export const report = (line: string): void => void process.stderr.write(`    ${line}\n`);

const SSH_OPTIONS = [
  ...['-F', 'none', '-i', join(DROVER_LAB_IMAGE, 'key')],
  ...[
    'BatchMode=yes',
    'StrictHostKeyChecking=no',
    'UserKnownHostsFile=/dev/null',
    'LogLevel=ERROR',
    'ConnectTimeout=20',
  ]
    .concat('ServerAliveInterval=10', 'ServerAliveCountMax=6')
    .flatMap((option) => ['-o', option]),
];

const quoted = (text: string): string => `'${text.replaceAll("'", `'\\''`)}'`;

/** The output of a program that has to succeed, on the machine that runs the tests. */
export async function outside(...command: string[]): Promise<string> {
  const { status, stdout, stderr } = await new Program(command).endsWithin(SLOW_MS);
  if (status !== 0) throw new Error(`This ended with ${status}: ${command.at(-1)}\n${stdout}${stderr}`);
  return stdout;
}

export type Hardware = { cpu?: string; cores?: number; memory?: string };

export class Machine {
  readonly address = `10.0.0.${this.number}`;
  private readonly dir = join(LAB, this.name);

  constructor(
    readonly name: string,
    private readonly number: number,
    private readonly hardware: Hardware = {},
  ) {}

  /** Makes it and boots it, unless that has been done. */
  async rack(): Promise<void> {
    if (existsSync(this.dir)) return;
    mkdirSync(this.dir);
    const base = join(DROVER_LAB_IMAGE, 'root.img');
    await outside('qemu-img', 'create', '-f', 'qcow2', '-F', 'raw', '-b', base, join(this.dir, 'disk.qcow2'));
    await outside('qemu-system-x86_64', ...this.qemuArguments());
    for (const bridge of ['lan', 'trunk'])
      await outside('ip', 'link', 'set', this.port(bridge), 'up', 'master', bridge);
    await this.booted();
  }

  async remove(): Promise<void> {
    if (existsSync(join(this.dir, 'pid'))) process.kill(Number(readFileSync(join(this.dir, 'pid'), 'utf8')), 'SIGKILL');
    await outside('rm', '-rf', this.dir);
  }

  /** Starts lines of bash that all have to succeed, as root. */
  spawn(script: string): Program {
    return new Program(this.sshCommand(script));
  }

  sh(script: string): Promise<string> {
    return outside(...this.sshCommand(script));
  }

  async copy(file: string, to: string): Promise<void> {
    await outside('scp', '-q', ...SSH_OPTIONS, file, `root@${this.address}:${to}`);
  }

  async bootId(): Promise<string> {
    return this.sh('cat /proc/sys/kernel/random/boot_id');
  }

  async booted(): Promise<void> {
    await patiently(() => this.sh('true'));
  }

  /** It falls silent at once, and nothing in its memory is ever written or sent. */
  cutPower(): Promise<void> {
    return this.ask('stop');
  }

  async powerOn(): Promise<void> {
    await this.ask('system_reset');
    await this.ask('cont');
    await this.booted();
  }

  async setCable(state: 'in' | 'out'): Promise<void> {
    await outside('ip', 'link', 'set', this.port('lan'), ...(state === 'in' ? ['master', 'lan'] : ['nomaster']));
  }

  private port(bridge: string): string {
    return `${bridge}${this.number}`;
  }

  private sshCommand(script: string): string[] {
    return ['ssh', ...SSH_OPTIONS, `root@${this.address}`, `bash -e -o pipefail -c ${quoted(script)}`];
  }

  private qemuArguments(): string[] {
    const { cpu = 'max', cores = 1, memory = '2G' } = this.hardware;
    const kernel = `root=/dev/vda rw console=ttyS0 quiet net.ifnames=0 mitigations=off systemd.hostname=${this.name}`;
    const nic = (bridge: string, index: number): string[] => [
      ...['-netdev', `tap,id=${bridge},ifname=${this.port(bridge)},script=no,downscript=no`],
      ...[
        '-device',
        `virtio-net,netdev=${bridge},mac=52:54:00:00:0${index}:${this.number.toString(16).padStart(2, '0')}`,
      ],
    ];
    return [
      ['-accel', 'tcg', '-cpu', cpu, '-smp', String(cores), '-m', memory, '-nodefaults', '-display', 'none'],
      ['-kernel', join(DROVER_LAB_IMAGE, 'vmlinuz'), '-initrd', join(DROVER_LAB_IMAGE, 'initrd'), '-append', kernel],
      ['-drive', `file=${join(this.dir, 'disk.qcow2')},if=virtio,cache=unsafe`],
      ...['lan', 'trunk'].map(nic),
      ['-device', 'virtio-rng', '-device', 'i6300esb', '-serial', `file:${join(this.dir, 'console')}`],
      ['-qmp', `unix:${join(this.dir, 'qmp')},server=on,wait=off`],
      ['-no-shutdown', '-daemonize', '-pidfile', join(this.dir, 'pid')],
    ].flat();
  }

  private async ask(execute: string): Promise<void> {
    const socket = connect(join(this.dir, 'qmp'));
    socket.write(JSON.stringify({ execute: 'qmp_capabilities' }) + JSON.stringify({ execute, id: 'asked' }));
    for await (const line of createInterface(socket)) {
      const { id, error } = JSON.parse(line);
      if (id !== 'asked') continue;
      socket.destroy();
      if (error) throw new Error(`${this.name} refused ${execute}: ${error.desc}`);
      return;
    }
  }
}
