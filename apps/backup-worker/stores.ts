// The log's stores, as repositories that can be used.
import { stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import { Inject, Injectable, type OnApplicationBootstrap, type OnApplicationShutdown } from '@nestjs/common';
import { Platform } from '#libs/bus';
import type { Engine, Session, Store as Repository, StoreAccess } from '#libs/disk-backup';
import { type Change, type Command, isExclusiveKind, type Store } from '#libs/domain';
import { Failure, logFailure, orIfAbsent, repeat } from '#libs/runtime';
import { Peers } from './peers';

export const WORKER_OPTIONS = Symbol('WorkerOptions');

/** `guestFolders` hold guests' disks on this machine, beside the pools that admins define. */
export type WorkerOptions = Readonly<{ guestFolders: readonly string[] }>;

const SURVEY_MS = 60_000;

function accessOf({ name, url, endpoint, region, maxMiBPerSecond, secrets: { key, login } }: Store): StoreAccess {
  if (key === undefined) throw new Failure(`The log has no key for the store ${name}.`);
  return {
    url,
    password: key,
    maxMiBPerSecond,
    ...(login && url.startsWith('s3:') && { s3: { endpoint, region, ...login } }),
  };
}

/** That of the nearest folder that exists. */
const deviceOf = async (path: string): Promise<number> =>
  (await orIfAbsent(undefined, stat(path)))?.dev ?? deviceOf(dirname(path));

@Injectable()
export class Stores implements OnApplicationBootstrap, OnApplicationShutdown {
  private engine: Promise<Engine> | undefined;
  private readonly cleanups: (() => void)[] = [];
  private readonly stopping = new AbortController();
  /** By the store's id, so that two jobs do not both make its repository. */
  private readonly opening = new Map<string, Promise<string>>();

  constructor(
    private readonly platform: Platform,
    private readonly peers: Peers,
    @Inject(WORKER_OPTIONS) private readonly options: WorkerOptions,
  ) {}

  onApplicationBootstrap(): void {
    const { replica, logger } = this.platform;
    const survey = (): void => void this.survey().catch(logFailure(logger, 'cannot look at the stores'));
    const isNews = ({ kind, before, after }: Change): boolean => kind === 'store' && before?.url !== after.url;
    this.cleanups.push(
      replica.onChanges((changes) => changes.some(isNews) && survey()),
      replica.onChanges((changes) => changes.forEach((change) => this.passOnLimit(change))),
      repeat('look at the stores', SURVEY_MS, logger, () => this.survey()),
    );
    survey();
  }

  async onApplicationShutdown(): Promise<void> {
    this.stopping.abort();
    for (const cleanup of this.cleanups) cleanup();
    await (await this.engine)?.close();
  }

  named(name: string): Store {
    const [store] = this.platform.replica.cluster.stores.named(name);
    if (!store) throw new Failure(`The store ${name} was deleted.`);
    return store;
  }

  /** A repository is made only if the store has never had one. Otherwise a folder that is not mounted would get one. */
  async open(name: string, signal: AbortSignal): Promise<Repository> {
    const store = this.named(name);
    const repository = (await this.loadEngine()).store(accessOf(store));
    const create = store.repository === null;
    const opening = this.opening.get(store.id) ?? repository.open({ create, signal });
    if (create) this.opening.set(store.id, opening);
    const id = await opening.finally(() => this.opening.delete(store.id));
    if (id !== this.named(name).repository) await this.note({ type: 'NoteStore', store: store.id, repository: id });
    return repository;
  }

  /** With restic's shared lock. */
  async read<T>(name: string, signal: AbortSignal, work: (session: Session) => Promise<T>): Promise<T> {
    const repository = await this.open(name, signal);
    const state = { hasBegun: false };
    const attempt = (): Promise<T> =>
      repository.withLock({ signal, damagedPacks: this.named(name).damagedPacks }, (session) => {
        state.hasBegun = true;
        return work(session);
      });
    return attempt().catch(async (error: unknown) => {
      const isInUse = this.platform.replica.cluster.jobs
        .usingStore(name)
        .some(({ kind, claim }) => claim && isExclusiveKind(kind));
      if (state.hasBegun || signal.aborted || isInUse) throw error;
      // A worker may have died with the store to itself.
      await this.clearLocks(repository).catch(() => undefined);
      return attempt();
    });
  }

  /** For a job that the log has given the store to. */
  async openAlone(name: string, signal: AbortSignal): Promise<Repository> {
    const repository = await this.open(name, signal);
    await this.clearLocks(repository);
    return repository;
  }

  /** A new limit on bandwidth holds for the jobs under way too, but for those that restic does. */
  private passOnLimit({ kind, before, after }: Change): void {
    if (kind !== 'store' || !before || before.maxMiBPerSecond === after.maxMiBPerSecond) return;
    void this.engine
      ?.then((engine) => engine.store(accessOf(after)))
      .catch(logFailure(this.platform.logger, "cannot change a store's limit"));
  }

  /** A worker of this cluster that is not heard can no longer log a result. Another cluster's locks are its own. */
  private clearLocks(repository: Repository): Promise<void> {
    const own = this.holderOf('');
    return repository.clearLocks((holder) => {
      const worker = holder.slice(own.length);
      return holder.startsWith(own) && worker !== this.peers.self && !this.peers.isHeard(worker);
    });
  }

  private holderOf(worker: string): string {
    return `${this.platform.replica.cluster.root.id}.${worker}`;
  }

  /** Most clusters start far more often than they make a backup. */
  private loadEngine(): Promise<Engine> {
    const options = { holder: this.holderOf(this.peers.self), logger: this.platform.logger };
    return (this.engine ??= import('#libs/disk-backup').then((library) => new library.Engine(options)));
  }

  private async note(command: Command<'NoteStore'>): Promise<void> {
    const [reply] = await this.platform.propose('backup-worker', [command], this.stopping.signal);
    if (reply?.outcome === 'refused') throw new Failure(`${reply.refusal.detail}.`);
    if (reply?.outcome !== 'done') throw new Failure('The cluster-manager does not answer.');
  }

  /** Notes which stores would be lost with the guests. A worker that sees no guests' folders cannot tell. */
  private async survey(): Promise<void> {
    const { stores, pools } = this.platform.replica.cluster;
    const folders = [...this.options.guestFolders, ...[...pools.values()].flatMap(({ options }) => options.path ?? [])];
    const found = await Promise.all(folders.map((folder) => orIfAbsent(undefined, stat(folder))));
    const devices = found.flatMap((each) => each?.dev ?? []);
    for (const store of devices.length > 0 ? [...stores.values()] : []) {
      const isBesideGuests = store.url.startsWith('/') && devices.includes(await deviceOf(store.url));
      if (isBesideGuests !== store.isBesideGuests)
        await this.note({ type: 'NoteStore', store: store.id, isBesideGuests });
    }
  }
}
