// Committed events for those who go through the log at their own pace. Whoever keeps up is served from memory, and whoever
// falls behind reads Postgres, so a slow reader costs no memory and holds nobody up.
import type { Change, ClusterEvent, Entities, Kind } from '#libs/domain';
import type { EventReader } from './event-reader';

const KEPT_MS = 4000;
const KEPT_EVENTS = 50_000;

/** So many events in so long are a burst. */
const BURST = { events: 500, ms: 1000 };

type Batch = Readonly<{ events: readonly ClusterEvent[]; changes: readonly Change[]; after: number; cameAt: number }>;

export class Feed {
  private readonly batches: Batch[] = [];

  constructor(
    private readonly reader: EventReader,
    private position: number,
  ) {}

  get isInBurst(): boolean {
    const since = performance.now() - BURST.ms;
    const { after = this.position } = this.batches.find(({ cameAt }) => cameAt > since) ?? {};
    return this.position - after >= BURST.events;
  }

  /** Takes the next whole commands, with what they changed. Given none, it only lets go of old ones. */
  push(events: readonly ClusterEvent[], changes: readonly Change[]): void {
    const now = performance.now();
    if (events.length > 0) this.batches.push({ events, changes, after: this.position, cameAt: now });
    this.position += events.length;
    const oldest = this.batches.findIndex(
      ({ after, cameAt }) => cameAt + KEPT_MS > now && this.position - after <= KEPT_EVENTS,
    );
    this.batches.splice(0, oldest < 0 ? this.batches.length : oldest);
  }

  /** At most `limit` events, which may end within a command, or `undefined` if they have left memory. */
  recent(after: number, limit: number): ClusterEvent[] | undefined {
    const start = this.batches.findLastIndex((batch) => batch.after <= after);
    if (start < 0) return undefined;
    const page: ClusterEvent[] = [];
    for (const batch of this.batches.slice(start)) {
      if (page.length === limit) break;
      page.push(...batch.events.slice(Math.max(0, after - batch.after), after + limit - batch.after));
    }
    return page;
  }

  /** What the events after one position and up to another changed, of those in memory. */
  changesBetween(after: number, upTo: number): Change[] {
    return this.batches
      .filter((batch) => batch.after < upTo && batch.after + batch.events.length > after)
      .flatMap(({ changes }) => changes.filter(({ after: { position } }) => after < position && position <= upTo));
  }

  /** Entities by id as they were at `position`, of those that the events in memory have changed since. */
  supersededSince<K extends Kind>(kind: K, position: number): Map<string, Entities[K]> {
    const found = new Map<string, Entities[K]>();
    const isOfKind = (change: Change): change is Change & Change<K> => change.kind === kind;
    for (const { changes } of this.batches.filter(({ after, events }) => after + events.length > position)) {
      for (const change of changes) {
        if (!isOfKind(change)) continue;
        const { before, after }: Change<K> = change;
        if (before && before.position <= position && position < after.position) found.set(before.id, before);
      }
    }
    return found;
  }

  /** About `limit` events, ending where a command ends, and none that the replica has yet to fold. Do not change them. */
  async read(after: number, limit: number): Promise<ClusterEvent[]> {
    const { position } = this;
    if (after >= position) return [];
    const start = this.batches.findLastIndex((batch) => batch.after <= after);
    if (start < 0) return this.reader.readCommands(after, Math.min(limit, position - after));
    const page: ClusterEvent[] = [];
    for (const { events } of this.batches.slice(start)) {
      for (const event of events) {
        if (event.position > after && page.push(event) >= limit && event.command.last) return page;
      }
    }
    return page;
  }
}
