// A guest that QEMU runs with no manager. A migration's target executes as soon as it has all of the guest.
import { type ChildProcess, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { cp, mkdtemp, readFile, readlink } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Failure } from '#libs/runtime';
import { GuestAgent } from '../../apps/node-agent/guest-channel/guest-agent';
import { Monitor } from '../../apps/node-agent/drivers/qemu/monitor';
import { RUN_FILES } from '../../apps/node-agent/runs/run-folder';
import { SOURCE_CAPABILITIES } from '../../apps/node-agent/drivers/qemu/migration/send';
import {
  causeOf,
  configureStream,
  hasBroken,
  installKey,
  isFlowing,
  queryStream,
  relaxIfStalling,
  tcpUri,
} from '../../apps/node-agent/drivers/qemu/migration/stream';

const LOOPBACK = '127.0.0.1';
const BOOT_TIMEOUT_MS = 120_000;
/** As often as the driver looks. */
const LOOK_INTERVAL_MS = 1000;

type Qemu = Readonly<{ child: ChildProcess; ended: Promise<unknown>; folder: string; monitor: Monitor }>;

async function end({ child, ended, monitor }: Qemu): Promise<void> {
  monitor.close();
  child.kill('SIGKILL');
  await ended;
}

const SOCKETS: Readonly<Record<string, string>> = {
  monitor: RUN_FILES.monitor,
  agent: RUN_FILES.guestAgent,
};

/** Names the files and sockets that the process was lent as descriptors. Nobody types at its console. */
async function withPaths(arg: string, pid: number): Promise<string> {
  let plain = arg
    .replace(/^pipe,id=console,path=\w+/, 'null,id=console')
    .replace(/^socket,id=(\w+),fd=\d+/, (_, id: string) => `socket,id=${id},path=${SOCKETS[id] ?? ''}`);
  for (const [lent] of arg.matchAll(/\/proc\/self\/fd\/\d+/g)) {
    plain = plain.replace(lent, await readlink(lent.replace('self', String(pid))));
  }
  return plain;
}

/** What QEMU reads from its folder. */
async function copyInputs(from: string, to: string): Promise<void> {
  for (const name of [RUN_FILES.seed, RUN_FILES.watchdogTable])
    await cp(join(from, name), join(to, name), { recursive: true });
}

export class BareGuest {
  /** The one that has the guest, then any target. */
  private readonly processes: Qemu[] = [];

  private constructor(
    private readonly scratch: string,
    private readonly program: string,
    private readonly args: readonly string[],
  ) {}

  /** Takes the command line and the seed of a guest that drover booted. It can boot once that one has stopped. */
  static async like(pid: number, scratch: string): Promise<BareGuest> {
    const [program = '', ...args] = (await readFile(`/proc/${pid}/cmdline`, 'utf8')).split('\0').slice(0, -1);
    await copyInputs(`/proc/${pid}/cwd`, scratch);
    const unheld = await Promise.all(args.filter((arg) => arg !== '-S').map((arg) => withPaths(arg, pid)));
    return new BareGuest(scratch, program, unheld);
  }

  async boot(command: readonly string[] = ['true']): Promise<void> {
    const agent = new GuestAgent((await this.launch([])).folder);
    await agent.exec(command, BOOT_TIMEOUT_MS).finally(() => agent.close('It has booted.'));
  }

  get monitor(): Monitor {
    return this.current.monitor;
  }

  async migrate(maxBytesPerSecond: number): Promise<void> {
    const source = this.current;
    const target = await this.launch(['-incoming', 'defer']);
    const key = randomBytes(32).toString('hex');
    await installKey(target.monitor, target.folder, key, 'server');
    await configureStream(target.monitor, { capabilities: ['return-path'], encrypted: true });
    await target.monitor.call('migrate-incoming', { uri: tcpUri(LOOPBACK, 0) });
    const port = (await queryStream(target.monitor))['socket-address']?.[0]?.port ?? 0;

    await installKey(source.monitor, source.folder, key, 'client');
    await configureStream(source.monitor, { capabilities: SOURCE_CAPABILITIES, encrypted: true, maxBytesPerSecond });
    await source.monitor.call('migrate', { uri: tcpUri(LOOPBACK, port) });
    let stream = await queryStream(source.monitor);
    while (isFlowing(stream)) {
      await relaxIfStalling(source.monitor, stream);
      await sleep(LOOK_INTERVAL_MS);
      stream = await queryStream(source.monitor);
    }
    if (hasBroken(stream)) throw new Failure(`Bare QEMU failed to migrate: ${causeOf(stream)}`);
    this.processes.shift();
    await end(source);
  }

  async remove(): Promise<void> {
    await Promise.all(this.processes.splice(0).map(end));
  }

  private get current(): Qemu {
    const [qemu] = this.processes;
    if (!qemu) throw new Error('the guest has not booted');
    return qemu;
  }

  private async launch(extra: readonly string[]): Promise<Qemu> {
    const folder = await mkdtemp(join(this.scratch, 'run-'));
    await copyInputs(this.scratch, folder);
    const child = spawn(this.program, [...this.args, ...extra], {
      cwd: folder,
      stdio: ['ignore', 'ignore', 'inherit'],
    });
    const qemu = { child, ended: once(child, 'exit'), folder, monitor: new Monitor(folder, () => undefined) };
    this.processes.push(qemu);
    while (!(await qemu.monitor.state().catch(() => undefined))) {
      if (child.exitCode !== null || child.signalCode !== null) throw new Failure('Bare QEMU did not start.');
      await sleep(20);
    }
    return qemu;
  }
}
