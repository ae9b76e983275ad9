// What a history has led to: a guest, the backups of it and of its forebears, and what each of those must hold.
import { MIB } from '#libs/disk-image';
import type { Random } from '../../libs/simulator/world/random';
import type { Api } from '../support/api';
import { endOf } from '../support/backups';
import { eventually } from '../support/eventually';
import {
  blocksOf,
  type Change,
  type Contents,
  type DiskName,
  DISKS,
  type ModelGuest,
  stampOn,
} from './history-guest.testing';
import type { FolderStore } from './history-store.testing';

/** The first block of the root disk stays noise, so that a slow store can always hold up a backup. */
const BALLAST_BYTES = MIB;

/** Storage may ignore a discard of less. */
const DISCARD_BYTES = 64 << 10;

export type Kept = Readonly<{
  id: string;
  snapshot: string;
  store: FolderStore;
  guest: ModelGuest;
  contents: Partial<Contents>;
}>;

export type Setting = Readonly<{
  api: Api;
  dir: string;
  stores: readonly FolderStore[];
  pools: readonly string[];
  /** How finely its pools tell what has changed. */
  grainMiB?: number;
}>;

export class World {
  readonly api = this.setting.api;
  state = 'running';
  backups: Kept[] = [];
  readonly snapshots = new Map<string, Contents>();
  /** Backups in all, those that had to read less than a full one would, and those that the guest wrote during. */
  readonly tally = { backups: 0, incremental: 0, overwritten: 0 };
  /** The blocks written since the last backup, by store and disk. With no entry, drover may read the disk whole. */
  private readonly written = new Map<string, Set<number>>();
  private names = 0;

  constructor(
    readonly setting: Setting,
    readonly random: Random,
    public guest: ModelGuest,
    readonly tell: (line: string) => void,
  ) {}

  newName(): string {
    return `${this.guest.name.split('-')[0]}-${++this.names}`;
  }

  async act(verb: string, state: string, body: object = {}): Promise<void> {
    await this.guest.act(verb, state, body);
    this.state = state;
  }

  async run(): Promise<void> {
    const verb = { stopped: 'start', paused: 'unpause', suspended: 'resume' }[this.state];
    if (verb) await this.act(verb, 'running');
  }

  async stop(): Promise<void> {
    if (this.state === 'suspended') await this.run();
    if (this.state !== 'stopped') await this.act('stop', 'stopped', { force: true });
  }

  /** Most work on disks is refused beside saved memory. */
  async wake(): Promise<void> {
    if (this.state === 'suspended') await this.run();
  }

  async settle(): Promise<void> {
    await this.api.shows('/v1/jobs?state=queued,running', { items: [] });
  }

  async finish(job: string): Promise<void> {
    expect(await endOf(this.api, job)).toMatchObject({ state: 'done', reason: null });
  }

  /** The history goes on with another instance. */
  async turnTo(guest: ModelGuest, state: string): Promise<void> {
    await this.stop();
    await this.api.reaches((await this.api.delete(`${this.guest.path}?purge=true`)).id, 'destroyed');
    [this.guest, this.state] = [guest, state];
    this.snapshots.clear();
    this.allowFull();
  }

  allowFull(disks: readonly DiskName[] = DISKS, stores = this.setting.stores): void {
    for (const { name } of stores) for (const disk of disks) this.written.delete(`${name}/${disk}`);
  }

  touch(disk: DiskName, offset: number, length: number): void {
    const { stores, grainMiB = 1 } = this.setting;
    const grain = grainMiB * MIB;
    const [first, end] = [Math.floor(offset / grain) * grainMiB, Math.ceil((offset + length) / grain) * grainMiB];
    for (const { name } of stores) {
      for (let block = first; block < end; block++) this.written.get(`${name}/${disk}`)?.add(block);
    }
  }

  anyChange(hows: readonly Change['how'][]): Change {
    const { random } = this;
    const [disk, how] = [random.pick(DISKS), random.pick(hows)];
    const unit = how === 'discard' ? DISCARD_BYTES : random.pick([512, DISCARD_BYTES, MIB]);
    const [first, end] = [disk === 'root' ? BALLAST_BYTES / unit : 0, this.guest.contents[disk].length / unit];
    const at = random.between(first, end - 1);
    const count = Math.min(end - at, random.duration(1, (1.4 * MIB) / unit));
    return { disk, how, offset: at * unit, length: count * unit };
  }

  async change(...changes: Change[]): Promise<void> {
    this.tell(
      changes.map(({ disk, how, offset, length }) => `  ${disk}: ${how} at ${offset} for ${length}`).join('\n'),
    );
    await this.guest.change(...changes);
    for (const { disk, offset, length } of changes) this.touch(disk, offset, length);
  }

  /** Gives a backup that is past its instant, and is stuck on the root disk. It has yet to read the other. */
  async beginSlowly(store: FolderStore): Promise<{ id: string; job: string }> {
    await this.run();
    await this.change(stampOn('root', 0));
    await store.crawl();
    const backup = await this.api.post('/v1/backups', { instance: this.guest.name, store: store.name });
    await eventually(async () => expect(await this.guest.isExporting()).toBe(true));
    return backup;
  }

  /** Is called at the backup's instant, and gives what judges it once it has ended. */
  expectBackup(
    store: FolderStore,
    disks: readonly DiskName[] = DISKS,
  ): (begun: { id: string; job: string }) => Promise<void> {
    const { guest } = this;
    const contents = Object.fromEntries(disks.map((disk) => [disk, guest.contents[disk]]));
    let [mostMiB, fullMiB] = [0, 0];
    for (const disk of disks) {
      const blocks = blocksOf(contents[disk]);
      const written = this.written.get(`${store.name}/${disk}`);
      mostMiB += blocks.filter((_, block) => written?.has(block) ?? true).length;
      fullMiB += blocks.filter((block) => block.some(Boolean)).length;
      this.written.set(`${store.name}/${disk}`, new Set());
    }
    return async ({ id, job }) => {
      await this.finish(job);
      const { state, snapshot, readBytes } = await this.api.get(`/v1/backups/${id}`);
      this.tell(`  ${id} in ${store.name} read ${readBytes / MIB} MiB, and may read ${mostMiB}`);
      expect(state).toBe('done');
      await store.expectToHold({ id, snapshot }, contents);
      expect(readBytes).toBeLessThanOrEqual(mostMiB * MIB);
      this.backups.push({ id, snapshot, store, guest, contents });
      this.tally.backups++;
      if (mostMiB < fullMiB) this.tally.incremental++;
    };
  }

  async backUp(store: FolderStore, disk?: DiskName): Promise<void> {
    const { name } = this.guest;
    const judge = this.expectBackup(store, disk && [disk]);
    const subject = disk ? { volume: `${name}.${disk}` } : { instance: name };
    await judge(await this.api.post('/v1/backups', { ...subject, store: store.name }));
  }
}
