// restic's locks. Each party writes its own and then looks for others, so of two that clash at least one sees it.
//
// restic takes a lock that names its own machine for stale unless a SIGHUP to the lock's pid succeeds, and that signal
// would end a worker. So drover's locks name their holder where the machine would stand.
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { escapeControls, Failure, type Logger, logFailure } from '#libs/runtime';
import { asDamage } from './damage';
import { timeSchema } from './format/snapshot';
import { inParallel } from './in-parallel';
import { takingTurns } from './in-turn';
import type { Repository } from './repository';
import { mayBeRestic } from './restic-process';

type Options = Readonly<{ holder: string; exclusive: boolean; signal: AbortSignal; logger: Logger }>;

const HOLDER_PREFIX = 'drover-worker:';
const LOOK_EVERY_MS = 10_000;
const RENEW_AFTER_MS = 5 * 60_000;
/** Well before others take it for stale, as their clocks may differ. */
const LAPSE_AFTER_MS = 20 * 60_000;
const STALE_AFTER_MS = 30 * 60_000;
const RETRY_PAUSES_MS = [100, 200, 400, 800, 1500, 2000];
const MAX_LISTINGS = 20;

const lockSchema = z.object({
  time: timeSchema,
  exclusive: z.boolean(),
  hostname: z.string().default(''),
  pid: z.int().default(0),
});

type Found = z.infer<typeof lockSchema> & Readonly<{ id: string }>;

async function readLocks(repository: Repository, own?: string): Promise<Found[]> {
  const found: Found[] = [];
  const seen = new Set([own]);
  // A lock that has gone since the listing may have been renewed under another name.
  for (let listings = 0; listings < MAX_LISTINGS; listings++) {
    const gone: string[] = [];
    const unseen = (await repository.backend.list('locks')).filter((id) => !seen.has(id));
    await inParallel(unseen, 8, async (id) => {
      seen.add(id);
      const lock = await repository.read('locks', id, lockSchema).catch(asDamage);
      if (!lock) gone.push(id);
      else if ('exclusive' in lock) found.push({ ...lock, id });
    });
    if (gone.length === 0) return found;
  }
  throw new Failure("The store's locks change faster than they can be read.");
}

/** Removes what `restic unlock` would, and the locks of workers that are gone. */
export async function removeStaleLocks(repository: Repository, isGone: (holder: string) => boolean): Promise<void> {
  for (const { id, time, hostname: machine, pid } of await readLocks(repository)) {
    const isOrphan = machine.startsWith(HOLDER_PREFIX)
      ? isGone(machine.slice(HOLDER_PREFIX.length))
      : machine === hostname() && !(await mayBeRestic(pid));
    if (isOrphan || Date.now() - time > STALE_AFTER_MS) await repository.backend.remove(`locks/${id}`);
  }
}

export class Lock {
  private readonly losing = new AbortController();
  /** Given once the lock is known to have lapsed, or to have been removed. */
  readonly lost = this.losing.signal;
  private id = '';
  private writtenAtMs = 0;
  private readonly inTurn = takingTurns();
  private timer: NodeJS.Timeout | undefined;

  private constructor(
    private readonly repository: Repository,
    private readonly options: Options,
  ) {}

  /** The repository must not heed the signal, or the lock could not be removed after it. */
  static async take(repository: Repository, options: Options): Promise<Lock> {
    const lock = new Lock(repository, options);
    for (let attempt = 0; ; attempt++) {
      options.signal.throwIfAborted();
      const rival = await lock.tryToTake();
      if (!rival) break;
      const pauseMs = RETRY_PAUSES_MS[attempt];
      const [who, since] = [escapeControls(rival.hostname), new Date(rival.time).toISOString()];
      if (pauseMs === undefined) throw new Failure(`The store is locked by ${who}, since ${since}.`);
      await sleep(pauseMs, undefined, { signal: options.signal });
    }
    lock.keepFresh();
    return lock;
  }

  /** Rejects unless the lock is in the store now, and has been without a break. */
  confirm(): Promise<void> {
    return this.inTurn(() => this.look());
  }

  /** A lock that cannot be removed is only logged: the work is done, and the lock will go stale. */
  async release(): Promise<void> {
    clearTimeout(this.timer);
    this.timer = undefined;
    await this.inTurn(() => this.remove(this.id));
  }

  private async tryToTake(): Promise<Found | undefined> {
    const { exclusive } = this.options;
    const rivalOf = async (own?: string): Promise<Found | undefined> =>
      (await readLocks(this.repository, own)).find((other) => exclusive || other.exclusive);
    // An exclusive lock that is bound to fail would turn others away while it is there.
    const early = exclusive ? await rivalOf() : undefined;
    if (early) return early;
    this.writtenAtMs = Date.now();
    this.id = await this.write(this.writtenAtMs);
    const rival = await rivalOf(this.id).catch(async (error: unknown) => {
      await this.remove(this.id);
      throw error;
    });
    if (rival) await this.remove(this.id);
    return rival;
  }

  private keepFresh(): void {
    this.timer = setTimeout(() => {
      void this.inTurn(() => this.renewIfDue())
        .catch(logFailure(this.options.logger, "cannot keep a store's lock fresh"))
        .then(() => this.lost.aborted || this.timer?.refresh());
    }, LOOK_EVERY_MS);
  }

  private async renewIfDue(): Promise<void> {
    await this.look();
    const nowMs = Date.now();
    if (nowMs - this.writtenAtMs < RENEW_AFTER_MS) return;
    let spare = await this.write(nowMs);
    try {
      // Only if the old one is still there did the two overlap.
      await this.look();
      [this.id, spare, this.writtenAtMs] = [spare, this.id, nowMs];
    } finally {
      await this.remove(spare);
    }
  }

  private async look(): Promise<void> {
    const lose = (how: string): void => this.losing.abort(new Failure(`The lock on the store ${how}.`));
    if (Date.now() - this.writtenAtMs > LAPSE_AFTER_MS) lose('lapsed, as it could not be renewed in time');
    else if (!(await this.repository.backend.load(`locks/${this.id}`))) lose('was removed');
    this.lost.throwIfAborted();
  }

  private write(timeMs: number): Promise<string> {
    const { exclusive, holder } = this.options;
    const who = { hostname: HOLDER_PREFIX + holder, username: 'drover', pid: process.pid };
    return this.repository.write('locks', { time: new Date(timeMs).toISOString(), exclusive, ...who });
  }

  private async remove(id: string): Promise<void> {
    await this.repository.backend.remove(`locks/${id}`).catch(logFailure(this.options.logger, 'cannot remove a lock'));
  }
}
