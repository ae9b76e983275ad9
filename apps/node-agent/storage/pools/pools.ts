import type { PoolOrder, PoolReport } from '#libs/control';
import { isSame } from '#libs/domain';
import type { Jail } from '#libs/jail';
import { logFailure, type Logger } from '#libs/runtime';
import { openFolder } from '../temp-files';
import { DirPool, disksIn } from './dir/dir-pool';
import { markerFault, sharedFolderFault } from './dir/marker';
import { type KnownPools, readKnownPools, writeKnownPools } from './known-pools';
import type { Pool } from './pool';
import { RbdPool } from './rbd';

/** The folders are absolute, since QEMU runs in another. `dir` is the host's own. */
export type PoolOptions = Readonly<{
  dir: string;
  sharedDir?: string | undefined;
  /** The id that the shared folder must hold, if that is known. */
  storageId?: () => Promise<string | undefined>;
  jail: Jail;
  logger: Logger;
}>;

type DirOrder = Extract<PoolOrder, { kind: 'dir' }>;

/** A folder's id arrives after its pool, and makes it no other pool. */
const isSamePool = (a: PoolOrder, b: PoolOrder): boolean => isSame({ ...a, folderId: null }, { ...b, folderId: null });

/** A host's pools, by the name in a disk's `storage`: `local`, `shared` if it has that, and those of its orders. */
export class Pools {
  private readonly ordered = new Map<string, Readonly<{ order: PoolOrder; pool: Pool }>>();
  private saving: Promise<unknown> = Promise.resolve();
  private isSaved = true;

  private constructor(
    private readonly options: PoolOptions,
    private readonly own: ReadonlyMap<string, Pool>,
    /** Keeps the plain files of disks that are not in a folder. */
    private readonly sidePool: Pool,
    private known: KnownPools,
  ) {
    this.follow();
  }

  static async open(options: PoolOptions): Promise<Pools> {
    const { dir, sharedDir, storageId, jail, logger } = options;
    await openFolder(disksIn(dir));
    const local = new DirPool({ dir, isShared: false, jail, logger });
    const own = new Map([['local', local]]);
    if (sharedDir) {
      const findFault = async (): Promise<string | undefined> => sharedFolderFault(sharedDir, await storageId?.());
      const mount = { title: `its shared folder ${sharedDir}`, findFault };
      own.set('shared', new DirPool({ dir: sharedDir, isShared: true, mount, jail, logger }));
    }
    return new Pools(options, own, own.get('shared') ?? local, await readKnownPools(dir));
  }

  get(name: string): Pool | undefined {
    return this.own.get(name) ?? this.ordered.get(name)?.pool;
  }

  /** The pool that has the plain files of this one's disks. */
  filesOf(pool: Pool): Pool {
    return pool.kind === 'dir' ? pool : this.sidePool;
  }

  /** `local` leads. */
  all(): (readonly [name: string, pool: Pool])[] {
    return [...this.own, ...[...this.ordered].map(([name, { pool }]) => [name, pool] as const)];
  }

  /** It takes effect at once, since the same orders may start a guest in a new pool. Says whether anything changed. */
  obey(given: readonly PoolOrder[]): boolean {
    const orders = given.filter(({ name }) => name !== 'local' && name !== 'shared');
    const changed = !isSame(orders, this.known.orders);
    if (changed) {
      const kept = Object.entries(this.known.folderIds).filter(([id]) => orders.some((order) => order.id === id));
      this.known = { orders, folderIds: Object.fromEntries(kept) };
      this.follow();
    }
    if (changed || !this.isSaved) this.save().catch(logFailure(this.options.logger, 'cannot store its pools'));
    return changed;
  }

  /** All are asked at once, and none is waited for long. */
  reports(): Promise<PoolReport[]> {
    return Promise.all(
      this.all().map(async ([name, pool]) => {
        const space = await pool.space();
        const { fault, folderId } = pool;
        return { name, ...space, ...(fault && { fault }), ...(folderId && { folderId }) };
      }),
    );
  }

  async close(): Promise<void> {
    await Promise.all([this.saving, ...this.all().map(([, pool]) => pool.close())]);
  }

  private follow(): void {
    const { orders } = this.known;
    for (const [name, { order, pool }] of this.ordered) {
      if (orders.some((each) => isSamePool(each, order))) continue;
      this.ordered.delete(name);
      pool.close().catch(logFailure(this.options.logger, `cannot close the pool ${name}`));
    }
    for (const order of orders) {
      if (!this.ordered.has(order.name)) this.ordered.set(order.name, { order, pool: this.make(order) });
    }
  }

  private make(order: PoolOrder): Pool {
    switch (order.kind) {
      case 'dir':
        return this.makeDir(order);
      case 'rbd':
        return new RbdPool(order, { ...this.options, fileOf: (id, kind) => this.sidePool.fileOf(id, kind) });
    }
  }

  private makeDir({ id, name, path, shared }: DirOrder): Pool {
    const { jail, logger } = this.options;
    const expected = (): string | undefined => {
      const order = this.known.orders.find((each) => each.id === id);
      return (order?.kind === 'dir' ? order.folderId : undefined) ?? this.known.folderIds[id];
    };
    const remember = (found: string): Promise<void> => {
      this.known = { ...this.known, folderIds: { ...this.known.folderIds, [id]: found } };
      return this.save();
    };
    const mount = {
      title: `the folder ${path} of the pool ${name}`,
      findFault: () => markerFault(path, expected(), remember),
      folderId: () => (shared ? expected() : undefined),
    };
    return new DirPool({ dir: path, isShared: shared, mount, jail, logger });
  }

  private save(): Promise<void> {
    this.isSaved = true;
    const saved = this.saving.then(() => writeKnownPools(this.options.dir, this.known));
    this.saving = saved.catch(() => (this.isSaved = false));
    return saved;
  }
}
