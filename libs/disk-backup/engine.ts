import { setMaxListeners } from 'node:events';
import { Bandwidth } from '#libs/restic';
import { Failure, type Logger } from '#libs/runtime';
import { nameOf, Repositories } from './repositories';
import { ResticStore, type Shared } from './store';
import { Pool } from './threads/pool';
import type { Store, StoreAccess } from './types';

type Options = Readonly<{
  /** Names this worker in its locks. */
  holder: string;
  logger: Logger;
  /** A name on the PATH, or an absolute path. */
  resticProgram?: string;
}>;

/** One for each process. Its threads start when there is work, and end when there has been none for a while. */
export class Engine {
  private readonly closing = new AbortController();
  private readonly shared: Shared;
  private readonly bandwidths = new Map<string, Bandwidth>();

  constructor({ holder, logger, resticProgram = 'restic' }: Options) {
    const closing = this.closing.signal;
    setMaxListeners(0, closing);
    const repositories = new Repositories(logger, closing);
    this.shared = { holder, logger, resticProgram, closing, repositories, pool: new Pool() };
  }

  /** It does no I/O. The limit on bandwidth holds from now on for all jobs of that store. */
  store(access: StoreAccess): Store {
    const bandwidth = this.bandwidths.get(nameOf(access)) ?? new Bandwidth();
    this.bandwidths.set(nameOf(access), bandwidth);
    bandwidth.setLimit(access.maxMiBPerSecond);
    return new ResticStore(access, bandwidth, this.shared);
  }

  /** Sessions that are still at work fail. */
  async close(): Promise<void> {
    this.closing.abort(new Failure('The worker is stopping.'));
    await this.shared.pool.close();
  }
}
