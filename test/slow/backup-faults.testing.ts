// A cluster of one host whose worker, agent and manager can each be killed alone, and what must hold after any fault.
import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, readlinkSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { type Contents, ModelGuest, stampOn, uploadImages } from '../backups/history-guest.testing';
import { FolderStore } from '../backups/history-store.testing';
import { backUp, endOf, jobAt } from '../support/backups';
import { Breakpoint } from '../support/breakpoints';
import { eventually } from '../support/eventually';
import { RealHost } from '../support/guests';
import { signalIfAlive } from '../support/processes';
import type { Program } from '../support/program';
import { Services } from '../support/services';

export const PARTS = ['worker', 'agent', 'manager'] as const;
export type Part = (typeof PARTS)[number];

/** The process that is to freeze, and its breakpoint. */
export type Step = readonly ['worker' | 'agent', string];

export class BackupCluster extends Services {
  host!: RealHost;
  store!: FolderStore;
  worker!: Program;
  private manager!: Program;
  private guests = 0;
  private readonly breakpoints = {
    worker: new Breakpoint(join(this.dir, 'worker.breakpoint')),
    agent: new Breakpoint(join(this.dir, 'agent.breakpoint')),
  };

  async open(): Promise<void> {
    mkdirSync(join(this.dir, 'shared'));
    await this.startBacking();
    await Promise.all([this.start('manager'), this.startGateway('host-monitor', 'scheduler', 'accounting-sink')]);
    // No host is to be taken for lost while it stands at a breakpoint.
    await this.api.patch('/v1/settings', { heartbeatMs: 500, hostTimeoutMs: 600_000 });
    this.onRemove(() => this.host?.guests.forEach((pid) => signalIfAlive(pid, 'SIGKILL')));
    [this.host] = await Promise.all([RealHost.join(this, 'a', [], this.breakpoints.agent.env), this.start('worker')]);
    await uploadImages(this.api);
    this.store = await this.addStore('vault');
  }

  addStore(name: string, url = join(this.dir, name)): Promise<FolderStore> {
    return FolderStore.create(this.api, name, url);
  }

  programOf(part: Part): Program {
    return { worker: this.worker, agent: this.host.agent, manager: this.manager }[part];
  }

  async start(part: Part): Promise<void> {
    if (part === 'agent') return this.host.start();
    this[part] =
      part === 'worker'
        ? this.run(['serve', 'backup-worker'], this.breakpoints.worker.env)
        : this.serve('cluster-manager');
    await this[part].prints(/"ready"/);
  }

  async kill(part: Part): Promise<void> {
    await this.programOf(part).stop('SIGKILL');
  }

  /** Begins some work, and resolves once a process has frozen at that step of it. */
  async runTo<T>([part, step]: Step, begin: () => Promise<T>): Promise<T> {
    this.breakpoints[part].set(step);
    const begun = await begin();
    await this.breakpoints[part].stops(this.programOf(part));
    return begun;
  }

  thaw(): void {
    for (const part of PARTS) this.programOf(part).child.kill('SIGCONT');
  }

  /** Whatever stood at a breakpoint goes on while the part is dead. */
  async killAndRestart(part: Part): Promise<void> {
    await this.kill(part);
    this.thaw();
    await this.start(part);
  }

  /** So that no case suffers from what the last one left, even if that failed. */
  async reset(): Promise<void> {
    for (const breakpoint of Object.values(this.breakpoints)) breakpoint.clear();
    this.thaw();
    for (const part of PARTS) if (this.programOf(part).child.signalCode) await this.start(part);
    await this.store.hurry();
    for (const { id } of (await this.api.get('/v1/instances')).items)
      await this.api.send('DELETE', `/v1/instances/${id}?purge=true`);
    await this.api.shows('/v1/instances', { items: [] });
    await this.settle();
  }

  async settle(): Promise<void> {
    await this.api.shows('/v1/jobs?state=queued,running', { items: [] });
  }

  /** Covers the folder with a small file system, and gives what uncovers it. */
  makeSmall(folder: string, mib: number): () => void {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    execFileSync('mount', ['-t', 'tmpfs', '-o', `size=${mib}m,mode=700`, 'small', folder]);
    let isMounted = true;
    const uncover = () => {
      if (isMounted) execFileSync('umount', ['--lazy', folder]);
      isMounted = false;
    };
    this.onRemove(uncover);
    return uncover;
  }

  /** It runs, has a backup, and has written to both its disks since. */
  async newGuest(store = this.store): Promise<{ guest: ModelGuest; first: any; contents: Contents }> {
    const guest = await ModelGuest.create(this.api, `guest${++this.guests}`);
    await guest.change(stampOn('root', 1), stampOn('data', 1));
    const [first, { contents }] = [await backUp(this.api, { instance: guest.name, store: store.name }), guest];
    await guest.change(stampOn('root', 0), stampOn('data', 2));
    return { guest, first, contents };
  }

  beginBackup({ name }: ModelGuest, store = this.store): Promise<any> {
    return this.api.post('/v1/backups', { instance: name, store: store.name });
  }

  /** Gives a backup that is past its instant, and crawls until the store is told to hurry. */
  async beginSlowly(guest: ModelGuest): Promise<any> {
    await this.store.crawl();
    const backup = await this.beginBackup(guest);
    await eventually(async () => expect(await guest.isExporting()).toBe(true));
    return backup;
  }

  async ended({ id, job }: { id: string; job: string }): Promise<any> {
    expect(await endOf(this.api, job)).toMatchObject({ endedAt: expect.any(String) });
    return this.api.get(`/v1/backups/${id}`);
  }

  /** No export, scratch file or node of a backup is left on the host, and no guest stands still. */
  async expectHostClear(): Promise<void> {
    await eventually(async () => {
      expect(readdirSync(join(this.host.dir, 'exports'))).toEqual([]);
      const files = this.host.guests.flatMap((pid) =>
        readdirSync(`/proc/${pid}/fd`).map((fd) => `/proc/${pid}/fd/${fd}`),
      );
      expect(files.filter((fd) => readlinkSync(fd).includes('scratch') && statSync(fd).isFile())).toEqual([]);
      for (const { name } of (await this.api.get('/v1/instances?state=running')).items) {
        const ask = async (execute: string) =>
          (await this.api.post(`/v1/instances/${name}/monitor`, { execute })).return;
        expect(await ask('query-block-exports')).toEqual([]);
        const nodes: string[] = (await ask('query-named-block-nodes')).map((node: any) => node['node-name']);
        expect(nodes.filter((node) => node.startsWith('bk'))).toEqual([]);
        expect(await ask('query-status')).toMatchObject({ running: true });
      }
    }, 30_000);
  }

  /** It can be had alone, and has just the snapshots that the log lists for the guest. */
  async expectStoreClear({ name }: Pick<ModelGuest, 'name'>, store = this.store): Promise<void> {
    await this.settle();
    expect(await jobAt(this.api, `${store.path}/prune`)).toMatchObject({ state: 'done', reason: null });
    expect(readdirSync(join(store.url, 'locks'))).toEqual([]);
    const { items } = await this.api.get(`/v1/backups?instance=${name}&store=${store.name}&state=done`);
    const found = JSON.parse(await store.restic('snapshots', '--no-lock', '--json'));
    const own = found.filter(({ hostname }: any) => hostname === name);
    expect(own.map(({ id }: any) => id).sort()).toEqual(items.map(({ snapshot }: any) => snapshot).sort());
  }

  /** Nothing is in the way, and the next backup is right. The guest must be running. */
  async expectRecovery(guest: ModelGuest, store = this.store): Promise<any> {
    await this.expectHostClear();
    await this.expectStoreClear(guest, store);
    await guest.change(stampOn('data', 3));
    const next = await backUp(this.api, { instance: guest.name, store: store.name });
    await store.expectToHold(next, guest.contents);
    return next;
  }
}

/** One for all the tests of a file. */
export function sharedBackupCluster(): BackupCluster {
  const cluster = new BackupCluster();
  beforeAll(() => cluster.open());
  afterEach(() => cluster.reset());
  afterAll(async () => {
    try {
      await cluster.store.expectSound();
      expect((await cluster.api.post('/v1/admin/verify')).findings).toEqual([]);
    } finally {
      await cluster.remove();
    }
  });
  return cluster;
}
