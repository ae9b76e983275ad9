import { isAbsolute, join } from 'node:path';
import { type Bandwidth, DamagedData, isId, Lock, openBackend, type Place, removeStaleLocks } from '#libs/restic';
import { freeBytesIn, withoutReserve } from '#libs/restic';
import { repair, type Repository, requireOneLogin, Restic, type Snapshot, sweepDrafts } from '#libs/restic';
import { claimFolder, Failure, type Logger, logFailure } from '#libs/runtime';
import { anyOf, Job, meter, repositoryOf } from './job';
import type { Opened, Repositories } from './repositories';
import { sessionOf } from './session';
import type { Pool } from './threads/pool';
import type { Session, Store, StoreAccess, Watch } from './types';

export type Shared = Readonly<{
  holder: string;
  logger: Logger;
  resticProgram: string;
  pool: Pool;
  repositories: Repositories;
  /** Given when the engine closes. */
  closing: AbortSignal;
}>;

/** What may lie in a place that has no repository yet: an init that was killed leaves these. */
const HARMLESS_NAMES = ['data', 'index', 'keys', 'locks', 'snapshots', 'tmp', 'lost+found'];
const INIT_WAIT_MS = 60_000;
/** One lane can move about this much, so a slow store needs few of the slots that all stores share. */
const LANE_MIB_PER_SECOND = 16;

const MAX_PRUNE_ROUNDS = 10;

const NEVER = new AbortController().signal;

function requireIds(ids: readonly string[]): void {
  const wrong = ids.find((id) => !isId(id));
  if (wrong !== undefined) throw new Failure(`${JSON.stringify(wrong)} is not one of restic's ids.`);
}

/** A copy names as its original what its source does, or else that source. */
function copiesBySource(ids: readonly string[], sources: Snapshot[], targets: Snapshot[]): Map<string, string> {
  const byId = new Map(sources.map((snapshot) => [snapshot.id, snapshot]));
  const keyOf = ({ id, original, tree }: Snapshot): string => `${original ?? id} ${tree}`;
  const copies = new Map(targets.flatMap((copy) => [keyOf(copy), copy.original].map((key) => [key, copy.id] as const)));
  return new Map(
    ids.flatMap((id) => {
      const source = byId.get(id);
      const copy = copies.get(source ? keyOf(source) : id);
      return copy === undefined ? [] : [[id, copy] as const];
    }),
  );
}

/** A folder that is nearly full is pruned in rounds, each with the room that the last has made. */
async function pruneWithinRoom(restic: Restic, root: string): Promise<void> {
  for (let round = 0, before = 0; round < MAX_PRUNE_ROUNDS; round++) {
    const freeBytes = await freeBytesIn(root);
    if (round > 0 && freeBytes <= 1.25 * before) return;
    await restic.prune(Math.floor(freeBytes / 2));
    before = freeBytes;
  }
}

export class ResticStore implements Store {
  private readonly place: Place;

  constructor(
    private readonly access: StoreAccess,
    bandwidth: Bandwidth,
    private readonly shared: Shared,
  ) {
    this.place = { url: access.url, s3: access.s3, bandwidth: bandwidth.state };
  }

  async open({ create, signal }: Parameters<Store['open']>[0]): Promise<string> {
    const { repositories } = this.shared;
    if (create && !(await repositories.find(this.place, this.access.password, signal)))
      await repositories.inTurn(() => this.init(signal));
    return (await this.opened(signal)).id;
  }

  withLock<T>(options: Parameters<Store['withLock']>[0], work: (session: Session) => Promise<T>): Promise<T> {
    const { pool, logger } = this.shared;
    const lanes = Math.min(pool.lanes, 1 + Math.ceil((this.access.maxMiBPerSecond ?? Infinity) / LANE_MIB_PER_SECOND));
    const damagedPacks = new Set(options.damagedPacks);
    return this.locked(false, options.signal, async ({ access, indexCache, snapshots }, lock, signal) => {
      const index = await indexCache.refresh(repositoryOf(access, signal));
      const job = new Job({ access, pool, lock, indexCache, index, damagedPacks, lanes, logger }, signal);
      return work(sessionOf(job, snapshots));
    });
  }

  async clearLocks(isGone: (holder: string) => boolean): Promise<void> {
    await removeStaleLocks(await this.repository(this.shared.closing), isGone);
  }

  async check(options: Parameters<Store['check']>[0]): Promise<string | null> {
    await this.opened(options.signal);
    const complaint = await this.runRestic(options, (restic) => restic.check(options.readData));
    // restic complains in the same words if the store goes away while it checks.
    if (complaint !== null) await this.opened(options.signal);
    return complaint;
  }

  async forget(snapshots: readonly string[], watch: Watch): Promise<void> {
    requireIds(snapshots);
    const { backend } = await this.repository(watch.signal);
    const unwanted = new Set(snapshots);
    const remaining = async (): Promise<string[]> => (await backend.list('snapshots')).filter((id) => unwanted.has(id));
    await this.withRoom(() => this.runRestic(watch, async (restic) => restic.forget(await remaining())));
    // restic passes over one that it cannot read, and still succeeds.
    const [left] = await remaining();
    if (left !== undefined) throw new Failure(`restic did not remove the snapshot ${left}, which may be damaged.`);
  }

  async prune(watch: Watch): Promise<void> {
    await this.opened(watch.signal);
    const { url } = this.access;
    if (!isAbsolute(url)) return this.runRestic(watch, (restic) => restic.prune());
    await sweepDrafts(url);
    await this.withRoom(() => this.runRestic(watch, (restic) => pruneWithinRoom(restic, url)));
  }

  async copyTo(target: Store, snapshots: readonly string[], watch: Watch): Promise<Map<string, string>> {
    if (!(target instanceof ResticStore)) throw new TypeError('The target is not a store of an Engine');
    requireIds(snapshots);
    requireOneLogin(this.access, target.access);
    const sources = await this.snapshots(watch.signal);
    const isThere = new Set(sources.map(({ id }) => id));
    const before = copiesBySource(snapshots, sources, await target.snapshots(watch.signal));
    const wanted = snapshots.filter((id) => isThere.has(id) && !before.has(id));
    await target.runRestic(watch, (restic) => restic.copyFrom(this.access, wanted), this);
    return copiesBySource(snapshots, sources, await target.snapshots(watch.signal));
  }

  async repair(packs: readonly string[], watch: Watch): Promise<void> {
    requireIds(packs);
    await this.locked(true, watch.signal, ({ access }, lock, signal) => {
      const repository = repositoryOf(access, signal);
      return repair({ repository, confirmLock: () => lock.confirm(), advance: meter(watch, null) }, packs);
    });
  }

  private async locked<T>(
    exclusive: boolean,
    stopped: AbortSignal,
    work: (opened: Opened, lock: Lock, signal: AbortSignal) => Promise<T>,
  ): Promise<T> {
    const { holder, logger, closing } = this.shared;
    const opened = await this.opened(stopped);
    const lock = await Lock.take(repositoryOf(opened.access, NEVER), { holder, exclusive, signal: stopped, logger });
    const ending = new AbortController();
    const close = (): void => ending.abort(closing.reason);
    closing.addEventListener('abort', close);
    try {
      const result = await work(opened, lock, anyOf(stopped, lock.lost, ending.signal));
      lock.lost.throwIfAborted();
      return result;
    } catch (error) {
      // Without the lock, a pack that is missing may only have been pruned.
      if (error instanceof DamagedData) await lock.confirm();
      lock.lost.throwIfAborted();
      throw error;
    } finally {
      closing.removeEventListener('abort', close);
      ending.abort(new Failure('The lock on the store has been given up.'));
      await lock.release();
    }
  }

  private async init(signal: AbortSignal): Promise<void> {
    const { url, password } = this.access;
    const backend = openBackend(this.place, signal);
    const isNeeded = async (): Promise<boolean> => {
      const names = await backend.listRoot();
      if (names.includes('config')) return false;
      const isEmpty = names.every((name) => HARMLESS_NAMES.includes(name)) && (await backend.list('data')).length === 0;
      if (!isEmpty) throw new Failure(`${url} is not empty, and holds no restic repository.`);
      return true;
    };
    if (password === '') throw new Failure('A store needs a key that is not empty.');
    if (!(await isNeeded())) return;
    // Two inits at once would each leave a key, of which only one fits.
    const claim = isAbsolute(url) ? await claimFolder(join(url, 'tmp'), INIT_WAIT_MS) : undefined;
    try {
      const watch = { signal, onProgress: () => undefined };
      if (await isNeeded()) await new Restic(this.shared.resticProgram, this.access, watch).init();
    } finally {
      await claim?.release();
    }
  }

  private async opened(signal: AbortSignal): Promise<Opened> {
    const opened = await this.shared.repositories.find(this.place, this.access.password, signal);
    if (!opened) throw new Failure(`There is no restic repository at ${this.access.url}.`);
    return opened;
  }

  private async repository(signal: AbortSignal): Promise<Repository> {
    return repositoryOf((await this.opened(signal)).access, signal);
  }

  private async snapshots(signal: AbortSignal): Promise<Snapshot[]> {
    const { access, snapshots } = await this.opened(signal);
    return snapshots.read(repositoryOf(access, signal));
  }

  private withRoom(work: () => Promise<void>): Promise<void> {
    return isAbsolute(this.access.url) ? withoutReserve(this.access.url, work) : work();
  }

  /** A restic that was killed leaves its locks, which would keep every backup out. */
  private async runRestic<T>(watch: Watch, work: (restic: Restic) => Promise<T>, source?: ResticStore): Promise<T> {
    try {
      return await work(new Restic(this.shared.resticProgram, this.access, watch));
    } catch (error) {
      for (const store of source ? [this, source] : [this])
        await store.clearLocks(() => false).catch(logFailure(this.shared.logger, "cannot remove restic's lock"));
      throw error;
    }
  }
}
