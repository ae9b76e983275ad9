// A cluster whose every process can be killed alone, whose agents stop at breakpoints, and whose pools can be filled.
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, readlinkSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { ensureTinyImage } from '#apps/launcher/setup';
import { chainOf, type Manifest } from '../../apps/node-agent/storage/pools/dir/manifest';
import { IS_ROOT } from '../../libs/jail/jail.testing';
import { Breakpoint } from '../support/breakpoints';
import { eventually } from '../support/eventually';
import { RealHost } from '../support/guests';
import { isFrozen, signalIfAlive } from '../support/processes';
import type { Program } from '../support/program';
import { apiOf, Services } from '../support/services';

export type HostName = 'a' | 'b';

export class FaultyCluster extends Services {
  readonly hosts = {} as Record<HostName, RealHost>;
  /** The folders of disks: each host's own, and that of the pool `other`, which `a` has. */
  readonly folders = {
    a: join(this.dir, 'hosts', 'a', 'disks'),
    b: join(this.dir, 'hosts', 'b', 'disks'),
    other: join(this.dir, 'other', 'disks'),
  };
  manager!: Program;
  monitor!: Program;

  async open(): Promise<void> {
    for (const folder of Object.values(this.folders)) this.makeSmall(folder);
    mkdirSync(join(this.dir, 'shared'));
    await this.startBacking();
    await this.startManager();
    await this.startGateway();
    this.monitor = this.serve('host-monitor', 'scheduler', 'accounting-sink');
    // No host is to be taken for lost while it stands at a breakpoint.
    await this.api.patch('/v1/settings', { heartbeatMs: 500, hostTimeoutMs: 600_000 });
    await this.api.ok('PUT', '/v1/images/tiny', readFileSync(await ensureTinyImage(() => undefined)));
    this.onRemove(() => this.guests.forEach((pid) => signalIfAlive(pid, 'SIGKILL')));
    for (const name of ['a', 'b'] as const) {
      this.hosts[name] = await RealHost.join(this, name, [], this.breakpointOf(name).env);
    }
    await this.api.post('/v1/pools', { name: 'other', hosts: ['a'], options: { path: join(this.dir, 'other') } });
    for (const pool of ['local', 'other']) await this.api.patch(`/v1/pools/${pool}`, { overcommit: 10 });
    await this.api.shows('/v1/pools/other', { byHost: [{ fault: null }] });
  }

  get guests(): number[] {
    return Object.values(this.hosts).flatMap((host) => host.guests);
  }

  async startManager(): Promise<void> {
    this.manager = this.serve('cluster-manager');
    await this.manager.prints(/"ready"/);
  }

  /** Agents know it by its port. */
  async restartGateway(): Promise<void> {
    this.gateway = this.run(['serve', 'gateway'], { DROVER_LISTEN: new URL(this.api.url).host });
    await apiOf(this.gateway);
  }

  async freeze({ child }: Program): Promise<void> {
    child.kill('SIGSTOP');
    await eventually(() => expect(isFrozen(child.pid!)).toBe(true));
  }

  thaw(): void {
    for (const { child } of [this.monitor, this.hosts.a.agent, this.hosts.b.agent]) child.kill('SIGCONT');
  }

  /** Lets the frozen `held` go on, until the host's agent has frozen at a breakpoint of `breakpoint.js`. */
  async runTo(name: HostName, breakpoint: string, held: Program): Promise<void> {
    const point = this.breakpointOf(name);
    point.set(breakpoint);
    held.child.kill('SIGCONT');
    await point.stops(this.hosts[name].agent);
  }

  /** Gives the file that has taken all the space. */
  fill(folder: string): string {
    const filler = join(folder, 'filler');
    expect(String(spawnSync('dd', ['if=/dev/zero', `of=${filler}`, 'bs=1M']).stderr)).toContain('No space left');
    return filler;
  }

  /** Waits until the log takes no pool for full. */
  async hasRoom(): Promise<void> {
    await eventually(async () => {
      for (const pool of ['local', 'other']) {
        for (const { freeMiB } of (await this.api.get(`/v1/pools/${pool}`)).byHost) expect(freeMiB).toBeGreaterThan(64);
      }
    });
  }

  /** The path of each disk, without its suffix. Anything else in a folder must belong to one of them, and be in use. */
  disks(): string[] {
    return Object.values(this.folders).flatMap((folder) => {
      const names = readdirSync(folder);
      const ids = names.flatMap((name) => /^([\w-]+)\.(qcow2|layers)$/.exec(name)?.[1] ?? []);
      const isNeeded = (name: string) => ids.includes(name.replace(/\.(qcow2|layers|console)$/, ''));
      expect(names.filter((name) => !isNeeded(name))).toEqual([]);
      return ids.map((id) => join(folder, id));
    });
  }

  /** The deleted disks whose space a QEMU still holds. */
  deletedButOpen(): string[] {
    return this.guests
      .flatMap((pid) => readdirSync(`/proc/${pid}/fd`).map((fd) => `/proc/${pid}/fd/${fd}`))
      .filter((fd) => readlinkSync(fd).endsWith('.qcow2 (deleted)') && statSync(fd).blocks > 0)
      .map((fd) => readlinkSync(fd));
  }

  /** What a guest would read from a disk that has no image. It takes no lock. */
  read(disk: string): Buffer {
    const chain = layersOf(disk).reduceRight<object | null>(
      (backing, filename) => ({ driver: 'qcow2', file: { driver: 'file', filename }, backing }),
      null,
    );
    const raw = join(this.dir, 'raw');
    execFileSync('qemu-img', ['convert', '-U', '-O', 'raw', `json:${JSON.stringify(chain)}`, raw]);
    return readFileSync(raw);
  }

  private breakpointOf(name: HostName): Breakpoint {
    return new Breakpoint(join(this.dir, `${name}.breakpoint`));
  }

  private makeSmall(folder: string): void {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    if (!IS_ROOT) return;
    execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=256m,mode=700', 'small', folder]);
    this.onRemove(() => execFileSync('umount', ['--lazy', folder]));
  }
}

/** From the top down. The disk must have no snapshot, and no file that its manifest does not name. */
export function layersOf(disk: string): string[] {
  const folder = `${disk}.layers`;
  if (!existsSync(folder)) return [`${disk}.qcow2`];
  const names = readdirSync(folder).sort();
  const manifests = names.filter((name) => name.endsWith('.json'));
  expect({ folder, names, manifests }).toMatchObject({ manifests: [expect.any(String)] });
  const manifest: Manifest = JSON.parse(readFileSync(join(folder, manifests[0]), 'utf8'));
  const layers = chainOf(manifest).map((name) => `${name}.qcow2`);
  expect(manifest.snapshots).toEqual([]);
  expect(names).toEqual([...manifests, ...layers].sort());
  return layers.map((name) => join(folder, name));
}
