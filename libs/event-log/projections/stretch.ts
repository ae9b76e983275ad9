import {
  type ClusterEvent,
  type Entities,
  evolve,
  hasEnded,
  type Head,
  headOf,
  idOf,
  isEventOf,
  isKind,
  type Kind,
  kindOf,
} from '#libs/domain';
import { isMilestone } from './tables';

/** Entities of every kind, by id. */
export class Shelves {
  private readonly shelves: { [K in Kind]?: Map<string, Entities[K]> } = {};

  of<K extends Kind>(kind: K): Map<string, Entities[K]> {
    const shelves: { [Each in K]?: Map<string, Entities[Each]> } = this.shelves;
    return (shelves[kind] ??= new Map<string, Entities[K]>());
  }
}

/** What a run of the log does to the projections. An entity's row is written once, however often it changed. */
export class Stretch {
  readonly changed = new Shelves();
  readonly milestones: (readonly [stream: string, entity: Entities[Kind]])[] = [];
  /** The change in the number of live entities. */
  growth = 0;
  head: Head;

  constructor(readonly from: Head) {
    this.head = from;
  }

  get length(): number {
    return this.head.position - this.from.position;
  }

  /** `live` has every entity that these events change, and is changed by them. */
  take(events: readonly ClusterEvent[], live: Shelves): void {
    for (const event of events) {
      const kind = kindOf(event.stream);
      if (isKind(kind)) this.fold(kind, event, live.of(kind));
    }
    this.head = headOf(events.at(-1) ?? this.head);
  }

  private fold<K extends Kind>(kind: K, event: ClusterEvent, live: Map<string, Entities[K]>): void {
    if (!isEventOf(kind, event)) return;
    const before = live.get(idOf(event.stream));
    const after = evolve(kind, before, event);
    this.changed.of(kind).set(after.id, after);
    if (!before) this.growth += 1;
    if (isMilestone(after)) this.milestones.push([event.stream, after]);
    if (hasEnded(after)) {
      live.delete(after.id);
      this.growth -= 1;
    } else live.set(after.id, after);
  }
}
