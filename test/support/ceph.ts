// A real Ceph of one node, on loopback, with authentication on. All of it lies in one temporary folder.
import { type ChildProcess, spawn } from 'node:child_process';
import { randomBytes, randomUUID } from 'node:crypto';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { choosePort } from '../../apps/launcher/backing/ports';
import { agentCapabilities, type Capabilities } from '../../apps/node-agent/storage/pools/rbd/capabilities';
import type { PoolOrder } from '#libs/control';
import { requireProgram, runProgram } from '#libs/runtime';
import { LIMIT_MS, once } from './limit';

const POOL = 'vms';
const USER = 'drover';

type Daemon = 'mon' | 'osd' | 'mgr';

/** An AES key as Ceph encodes one: its type, when it was made, its length, and its bytes. */
export const newCephKey = (): string =>
  Buffer.concat([Buffer.from([1, 0]), Buffer.alloc(8), Buffer.from([16, 0]), randomBytes(16)]).toString('base64');

const keyringEntry = (name: string, key: string, capabilities: Capabilities = {}): string =>
  [
    `[${name}]`,
    `key = ${key}`,
    ...Object.entries(capabilities).map(([to, text]) => `caps ${to} = "${text.replaceAll('"', '\\"')}"`),
    '',
  ].join('\n');

const daemonSettings = (dir: string): string => `
keyring = ${dir}/all.keyring
run dir = ${dir}
crash dir = ${dir}
admin socket =
log file = ${dir}/$name.log
mon cluster log file = ${dir}/cluster.log
mon data = ${dir}/mon
mgr data = ${dir}/mgr
osd data = ${dir}/osd
public addr = 127.0.0.1
ms bind msgr1 = false
auth allow insecure global id reclaim = false
mon data avail crit = 0
paxos propose interval = 0.01
paxos min wait = 0.01
osd pool default size = 1
osd pool default pg autoscale mode = off
osd crush chooseleaf type = 0
osd class update on start = false
osd memory target = 1073741824
bluestore block create = true
bluestore block size = ${8 * 2 ** 30}
bluestore fsck on mkfs = false
mgr module path = ${dir}/mgr
mgr initial modules =
mgr stats period = 1
mgr tick period = 1
# A client that dies is taken to have its disks open for this long. Ceph's own 30 s would only slow the tests.
osd client watch timeout = 10
`;

export class Ceph {
  private readonly daemons = new Map<Daemon, ChildProcess>();
  /** What a host is given. It names the monitor, and a keyring that holds the agents' key alone. */
  readonly conf: string;

  private constructor(readonly dir: string) {
    this.conf = join(dir, 'ceph.conf');
  }

  /** It has the pool `vms` and the user `drover`, as docs/how-to/ceph.md makes them. */
  static async start(): Promise<Ceph> {
    const ceph = new Ceph(mkdtempSync(join(tmpdir(), 'drover-ceph-')));
    try {
      await ceph.boot();
      return ceph;
    } catch (error) {
      await ceph.stop();
      throw error;
    }
  }

  /** The pool, as a host's orders name it. */
  order(name = 'fast'): Extract<PoolOrder, { kind: 'rbd' }> {
    return { name, id: `pool-${name}`, kind: 'rbd', pool: POOL, conf: this.conf, user: USER };
  }

  /** Runs one of Ceph's programs as `client.admin`. */
  admin(program: string, ...args: string[]): Promise<string> {
    return runProgram(program, ['-c', join(this.dir, 'admin.conf'), ...args], { timeoutMs: LIMIT_MS });
  }

  signal(daemon: Daemon, signal: 'SIGSTOP' | 'SIGCONT'): void {
    this.daemons.get(daemon)!.kill(signal);
  }

  async stop(): Promise<void> {
    const living = [...this.daemons.values()].filter((child) => child.exitCode === null && !child.signalCode);
    await Promise.all(living.map((child) => (child.kill('SIGKILL'), once(child, 'exit'))));
    rmSync(this.dir, { recursive: true, force: true });
  }

  private async boot(): Promise<void> {
    const at = (name: string) => join(this.dir, name);
    const [fsid, osdId] = [randomUUID(), randomUUID()];
    const monitor = `[v2:127.0.0.1:${await choosePort()}]`;
    const [osdKey, agentKey] = [newCephKey(), newCephKey()];
    const all = { mon: 'allow *', osd: 'allow *', mgr: 'allow *' };
    const keys = [
      keyringEntry('mon.', newCephKey(), { mon: 'allow *' }),
      keyringEntry('client.admin', newCephKey(), all),
      keyringEntry('mgr.a', newCephKey(), { mon: 'allow profile mgr', osd: 'allow *' }),
      keyringEntry('osd.0', osdKey, { mon: 'allow profile osd', osd: 'allow *', mgr: 'allow profile osd' }),
      keyringEntry(`client.${USER}`, agentKey, agentCapabilities(USER, POOL)),
    ];
    const common = `[global]\nfsid = ${fsid}\nmon host = ${monitor}\n`;
    writeFileSync(at('all.keyring'), keys.join(''), { mode: 0o600 });
    writeFileSync(at('admin.conf'), common + daemonSettings(this.dir));
    writeFileSync(at('agent.keyring'), keyringEntry(`client.${USER}`, agentKey), { mode: 0o600 });
    writeFileSync(this.conf, `${common}keyring = ${at('agent.keyring')}\n`);
    for (const name of ['osd', 'mgr']) mkdirSync(at(name));

    const startMonitor = async () => {
      await this.admin('monmaptool', '--create', '--fsid', fsid, '--addv', 'a', monitor, at('monmap'));
      await this.admin('ceph-mon', '-i', 'a', '--mkfs', '--monmap', at('monmap'));
      this.spawn('mon', 'a');
      // Without a manager, Ceph does not know how full it is.
      this.spawn('mgr', 'a');
      await this.admin('ceph', 'osd', 'create', osdId);
    };
    const makeOsd = this.admin('ceph-osd', '-i', '0', '--mkfs', '--osd-uuid', osdId, '--no-mon-config');
    await Promise.all([startMonitor(), makeOsd]);
    this.spawn('osd', '0');
    await this.admin('ceph', 'osd', 'pool', 'create', POOL, '4');
    await this.admin('rbd', 'pool', 'init', POOL).catch((error: unknown) => {
      throw new Error(`${String(error)}\n${readFileSync(at('osd.0.log'), 'utf8').slice(-4000)}`);
    });
  }

  /** It dies with the tests, even if they are killed. */
  private spawn(daemon: Daemon, id: string): void {
    const command = [requireProgram(`ceph-${daemon}`), '-c', join(this.dir, 'admin.conf'), '-f', '-i', id];
    this.daemons.set(daemon, spawn('setpriv', ['--pdeathsig', 'KILL', ...command], { stdio: 'ignore' }));
  }
}
