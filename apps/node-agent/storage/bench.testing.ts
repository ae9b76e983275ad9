// Disks of any kind of pool, as a guest would see them.
import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import type { DiskSpec, JobOrder } from '#libs/control';
import type { LiveGuest } from '.';
import { requireNode } from './live-guest';
import { imgArgumentsOf } from './opening';
import { diskOf, jobOf, patient, runOf, type Site, type TestStorage } from './storage.testing';

/** A disk has this many cells of 64 KiB, each of which is full of one byte. */
const CELLS = [0, 1, 2, 3];

const IMAGE_BYTE = 9;

/** The copy of a disk that a clone, a move or a revert makes. */
export const targetOf = (disk: DiskSpec, fields: Partial<DiskSpec> = {}): DiskSpec => ({
  ...disk,
  id: randomUUID(),
  exists: true,
  ...fields,
});

const writeOf = (cell: number, byte: number): string => `write ${byte ? `-P ${byte}` : '-z'} ${cell * 64}k 64k`;

/** One host, with jobs and guests on its disks. A guest that is booted gets the jobs and the writes, until it stops. */
export class Bench {
  guest: Awaited<ReturnType<Site['guest']>> | undefined;

  constructor(
    readonly site: Site,
    readonly host: TestStorage,
  ) {}

  /** A root disk on an image, and a blank one. */
  async make(fields: Partial<DiskSpec> = {}, count = 2): Promise<DiskSpec[]> {
    const disks = [
      diskOf({ image: this.site.image(IMAGE_BYTE), ...fields }),
      diskOf({ name: 'data', ...fields }),
    ].slice(0, count);
    for (const disk of disks) await this.host.storage.disks.ensure(disk, patient);
    return disks.map((disk) => ({ ...disk, exists: true }));
  }

  async boot(disks: DiskSpec[]): Promise<LiveGuest> {
    return (this.guest = await this.site.guest((await this.host.storage.prepare(runOf(disks), patient)).args));
  }

  async stop(): Promise<void> {
    await this.guest?.quit();
    this.guest = undefined;
  }

  run(kind: JobOrder['kind'], tag: string | null, disks: DiskSpec[], fields: Partial<JobOrder> = {}) {
    return this.host.storage.runJob({ ...jobOf(kind, tag, disks), ...fields }, this.guest, patient);
  }

  async write(disks: DiskSpec[], cell: number, byte: number): Promise<void> {
    for (const disk of disks) await this.io(disk, [writeOf(cell, byte), 'flush']);
  }

  /** Such as `1,9,9,9`, for each disk. No guest has them open. */
  async read(disks: DiskSpec[]): Promise<string[]> {
    const reads = CELLS.map((cell) => `read -v ${cell * 65536 + 777} 1`);
    const dumps = await Promise.all(disks.map((disk) => this.qemuIo(disk, reads)));
    return dumps.map((dump) =>
      [...dump.matchAll(/^[\da-f]{8}: +([\da-f]{2})/gm)].map(([, byte]) => parseInt(byte!, 16)).join(),
    );
  }

  async tags(disks: DiskSpec[]): Promise<string[]> {
    const all = await Promise.all(disks.map((disk) => this.host.storage.disks.diskOf(disk).snapshots()));
    return all.map((snapshots) => snapshots.map(({ tag }) => tag).join());
  }

  exist(disks: DiskSpec[]): Promise<boolean[]> {
    return Promise.all(disks.map((disk) => this.host.storage.disks.diskOf(disk).exists()));
  }

  async purge(disks: DiskSpec[]): Promise<void> {
    for (const { storage, namespace = '-', id } of disks)
      await this.host.storage.purge(`${storage}/${namespace}/${id}`);
  }

  async io(spec: DiskSpec, commands: string[]): Promise<void> {
    const { guest } = this;
    if (!guest) return void (await this.qemuIo(spec, commands));
    const node = await requireNode(this.host.storage.disks.diskOf(spec), guest);
    const devices = (await guest.qmp('query-block', {})) as { qdev: string; inserted?: { 'node-name': string } }[];
    const { qdev } = devices.find(({ inserted }) => inserted?.['node-name'] === node)!;
    for (const command of commands) {
      expect(await guest.qmp('human-monitor-command', { 'command-line': `qemu-io -d ${qdev} "${command}"` })).toBe('');
    }
  }

  private async qemuIo(spec: DiskSpec, commands: string[]): Promise<string> {
    const { disks } = this.host.storage;
    const opening = await disks.diskOf(spec).open('test', await disks.images.fetch(spec, patient), (path) => path);
    const args = [...commands.flatMap((command) => ['-c', command]), ...imgArgumentsOf(opening)];
    return execFileSync('qemu-io', args, { encoding: 'utf8' });
  }
}
