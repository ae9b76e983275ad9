import type { PastAnswer } from '#libs/control';
import { Cluster, type ClusterEvent, type Head, idOf, isEventOf, isSame, runsIn } from '#libs/domain';
import type { Clock } from './clock';
import { Outages } from './outages';

const asStored = <T>(value: T): T => JSON.parse(JSON.stringify(value)) as T;

/** Postgres: the events, the indexes on them, and the writer's lock. */
export class Log {
  readonly events: ClusterEvent[] = [];
  readonly answers = new Map<string, PastAnswer>();
  readonly runs = new Map<string, Set<string>>();
  /** What the events fold to. Only the checks and the operator look at it. */
  truth = new Cluster();
  /** The processes that cannot reach it, and those whose reads are late. */
  readonly away = new Outages(this.clock);
  readonly slow = new Outages(this.clock);
  lockHolder: object | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly onEvent: (event: ClusterEvent) => void,
  ) {}

  /** Says whether `head` was the end of the log. If not, nothing is appended. */
  append(head: Head, events: readonly ClusterEvent[]): boolean {
    if (!isSame(head, this.truth.head)) return false;
    for (const event of asStored(events)) {
      this.events.push(event);
      this.take(event);
      this.onEvent(event);
    }
    return true;
  }

  /** Loses every event after that position. */
  shorten(position: number): void {
    this.events.length = position;
    this.truth = new Cluster();
    this.answers.clear();
    this.runs.clear();
    for (const event of this.events) this.take(event);
  }

  private take(event: ClusterEvent): void {
    this.truth.apply(event);
    const { key, hash = '', subjects = [] } = event.command;
    if (key !== undefined) this.answers.set(key, { hash, subjects, position: event.position });
    if (!isEventOf('instance', event)) return;
    const id = idOf(event.stream);
    const runs = this.runs.get(id) ?? new Set();
    for (const run of runsIn(event)) runs.add(run);
    this.runs.set(id, runs);
  }
}
