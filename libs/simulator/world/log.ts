import assert from 'node:assert';
import type { PastAnswer } from '#libs/control';
import { Cluster, type ClusterEvent, type Head, idOf, isEventOf, isSame, runsIn } from '#libs/domain';
import { overTheWire } from './network';

/** Postgres: the events, the indexes on them, and the writer's lock. */
export class Log {
  readonly events: ClusterEvent[] = [];
  readonly answers = new Map<string, PastAnswer>();
  readonly runs = new Map<string, Set<string>>();
  /** What the events fold to. Only the checks and the operator look at it. */
  readonly truth = new Cluster();
  reachable = true;
  lockHolder: object | undefined;
  onEvent: (event: ClusterEvent) => void = () => undefined;

  /** Says whether `head` was the end of the log. If not, nothing is appended. */
  append(head: Head, events: readonly ClusterEvent[]): boolean {
    if (!isSame(head, this.truth.head)) return false;
    for (const event of overTheWire(events)) {
      this.events.push(event);
      this.truth.apply(event);
      this.index(event);
      this.onEvent(event);
    }
    return true;
  }

  private index(event: ClusterEvent): void {
    const { key, hash = '', subjects = [] } = event.command;
    if (key !== undefined) {
      assert(!this.answers.has(key), `promise 1: the command ${key} was carried out twice`);
      this.answers.set(key, { hash, subjects, position: event.position });
    }
    if (!isEventOf('instance', event)) return;
    const id = idOf(event.stream);
    this.runs.set(id, new Set([...(this.runs.get(id) ?? []), ...runsIn(event)]));
  }
}
