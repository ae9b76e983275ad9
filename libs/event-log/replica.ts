// A process's own copy of the cluster. It folds the batches that the manager publishes, and reads Postgres whenever it
// may have missed one. It shows the state only where a command ends, so nobody sees half of one.
import {
  type Change,
  type Cluster,
  type ClusterEvent,
  endOf,
  type Head,
  headOf,
  isSame,
  type Seen,
} from '#libs/domain';
import { Failure, type Logger, messageOf } from '#libs/runtime';
import type { Database } from './database';
import { admit, EventReader, UnknownEvent } from './event-reader';
import { Feed } from './feed';
import { loadProjections } from './projections/queries';

const PAGE = 2000;

/** The last batch before a lull can be lost with nothing after it to show the gap. */
const QUIET_MS = 500;

const OPENINGS = ['cluster.opened', 'cluster.restored'];

type Waiter = Readonly<{ position: number; done: () => void }>;

/** Postgres lacks an event that this process has folded, as after the promotion of a standby that lagged. */
export class LogShortened extends Failure {
  constructor(readonly seen: Seen) {
    super(`The log has lost its end: event ${seen.position} is not as this process knew it.`);
  }
}

export class Replica {
  /** Resolves when it can follow no further, and the process has to stop. */
  readonly broken: Promise<Error>;
  readonly feed: Feed;
  private break: (error: Error) => void = () => undefined;
  private readonly listeners = new Set<(changes: readonly Change[]) => void>();
  private readonly waiters = new Set<Waiter>();
  private unfinished: ClusterEvent[] = [];
  private reading: Promise<void> | undefined;
  private quiet: NodeJS.Timeout | undefined;

  private constructor(
    readonly cluster: Cluster,
    private readonly reader: EventReader,
    private readonly logger: Logger,
  ) {
    this.feed = new Feed(reader, cluster.position);
    this.broken = new Promise((resolve) => (this.break = resolve));
  }

  /** Starts from the projections, and folds only the events after them. */
  static async load(database: Database, logger: Logger): Promise<Replica> {
    const replica = new Replica(await loadProjections(database), new EventReader(database), logger);
    await replica.catchUp();
    replica.quiet = setInterval(() => replica.catchUpQuietly(), QUIET_MS);
    return replica;
  }

  close(): void {
    clearInterval(this.quiet);
  }

  /** Gives the function that ends the subscription. */
  onChanges(listener: (changes: readonly Change[]) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  /** Takes committed events, which may repeat earlier ones or skip some. */
  receive(events: readonly ClusterEvent[]): void {
    const next = this.cluster.position + this.unfinished.length + 1;
    const { position = next, type = '' } = events[0] ?? {};
    // A log can branch off only where a new writer opens it, and then what seems a repeat is not.
    if (position > next || (position < next && OPENINGS.includes(type))) return this.catchUpQuietly();
    if (position === next) this.quiet?.refresh();
    this.absorb(events);
  }

  /** Resolves with all that was committed before the call. */
  async catchUp(): Promise<void> {
    for (let more = true; more;) {
      const head = headOf(this.unfinished.at(-1) ?? this.cluster.head);
      const events = await this.reader.read({ after: Math.max(0, head.position - 1), limit: PAGE });
      this.requireIn(events, head);
      this.absorb(events);
      more = events.length === PAGE;
    }
  }

  /** Says whether it got there in time. */
  reach(position: number, timeoutMs: number): Promise<boolean> {
    if (this.cluster.position >= position) return Promise.resolve(true);
    return new Promise((resolve) => {
      const done = (): void => {
        clearTimeout(timer);
        this.waiters.delete(waiter);
        resolve(this.cluster.position >= position);
      };
      const timer = setTimeout(done, timeoutMs);
      const waiter = { position, done };
      this.waiters.add(waiter);
    });
  }

  private requireIn([first]: readonly ClusterEvent[], head: Head): void {
    if (head.position === 0 || (first && isSame(headOf(first), head))) return;
    const error = new LogShortened(endOf(this.cluster));
    this.break(error);
    throw error;
  }

  private catchUpQuietly(): void {
    this.reading ??= this.catchUp()
      .catch((error: unknown) => {
        if (error instanceof UnknownEvent) this.break(error);
        else this.logger.debug({ cause: messageOf(error) }, 'cannot read the log');
      })
      .finally(() => (this.reading = undefined));
  }

  private absorb(events: readonly ClusterEvent[]): void {
    const changes: Change[] = [];
    const folded: ClusterEvent[] = [];
    try {
      for (const event of events) {
        if (event.position <= this.cluster.position + this.unfinished.length) continue;
        this.unfinished.push(admit(event));
        if (!event.command.last) continue;
        for (const finished of this.unfinished) {
          const change = this.cluster.apply(finished);
          if (change) changes.push(change);
          folded.push(finished);
        }
        this.unfinished = [];
      }
      this.feed.push(folded, changes);
      // A listener that throws has missed changes for good, and so have those after it.
      if (changes.length > 0) for (const listener of this.listeners) listener(changes);
    } catch (error) {
      this.break(error instanceof Error ? error : new Error(messageOf(error)));
      throw error;
    }
    for (const waiter of this.waiters) if (waiter.position <= this.cluster.position) waiter.done();
  }
}
