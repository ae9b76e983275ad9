import {
  type Change,
  type ClusterEvent,
  type Entities,
  erasuresAfter,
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
import { isMilestone, toErasureRow, toMilestone, toRow } from './tables';

/** Entities of every kind, by id. */
export class EntityMaps {
  private readonly maps: { [K in Kind]?: Map<string, Entities[K]> } = {};

  of<K extends Kind>(kind: K): Map<string, Entities[K]> {
    const maps: { [Each in K]?: Map<string, Entities[Each]> } = this.maps;
    return (maps[kind] ??= new Map<string, Entities[K]>());
  }
}

/** Rows in JSON, by whether their table has them already. */
export type Rows = Readonly<{ fresh: string[]; known: string[] }>;

/**
 * What a run of the log does to the projections. An entity's row is written once, however often it changed. A row that is
 * final is kept as text, which takes less memory than its entity and gives the garbage collector nothing to trace.
 */
export class ProjectionBatch {
  private readonly changed = new EntityMaps();
  private readonly ended = new Map<Kind, Rows>();
  readonly milestones: string[] = [];
  readonly erasures: string[] = [];
  /** The id of one row of each kind, and of one milestone. */
  readonly samples = new Map<Kind | 'milestone', string>();
  /** The change in the number of live entities. */
  growth = 0;
  head: Head;

  constructor(readonly from: Head) {
    this.head = from;
  }

  get length(): number {
    return this.head.position - this.from.position;
  }

  /** The live instances whose rows it has to write. */
  get changedInstances(): number {
    return this.changed.of('instance').size;
  }

  /** `live` has the event's entity, and is changed by it. */
  take(event: ClusterEvent, live: EntityMaps): void {
    const kind = kindOf(event.stream);
    if (isKind(kind)) this.fold(kind, event, live.of(kind));
    this.head = headOf(event);
  }

  /**
   * Some at a time, so that turning the live entities into text does not hold up the process. They come in order of id, with
   * which a row's text begins: ids are random, and Postgres would otherwise fetch and log a page of their index for each.
   */
  *rowsOf(kind: Kind, atOnce: number): Generator<Rows> {
    const { fresh = [], known = [] } = this.ended.get(kind) ?? {};
    for (const rows of [fresh, known]) rows.sort();
    for (let at = 0; at < Math.max(fresh.length, known.length); at += atOnce)
      yield { fresh: fresh.slice(at, at + atOnce), known: known.slice(at, at + atOnce) };
    const live = [...this.changed.of(kind).values()].sort((a, b) => (a.id < b.id ? -1 : 1));
    for (let at = 0; at < live.length; at += atOnce) {
      const rows: Rows = { fresh: [], known: [] };
      for (const entity of live.slice(at, at + atOnce)) this.addRow(rows, kind, entity);
      yield rows;
    }
  }

  private fold<K extends Kind>(kind: K, event: ClusterEvent, live: Map<string, Entities[K]>): void {
    if (!isEventOf(kind, event)) return;
    const before = live.get(idOf(event.stream));
    const after = evolve(kind, before, event);
    if (!before) {
      this.growth += 1;
      this.samples.set(kind, this.samples.get(kind) ?? after.id);
    }
    for (const erasure of erasuresAfter(event, { kind, before, after } as Change))
      this.erasures.push(JSON.stringify(toErasureRow(erasure)));
    if (isMilestone(kind, after)) {
      this.milestones.push(JSON.stringify(toMilestone(event.stream, after)));
      this.samples.set('milestone', this.samples.get('milestone') ?? event.stream);
    }
    if (hasEnded(after)) this.end(kind, after, live);
    else for (const map of [live, this.changed.of(kind)]) map.set(after.id, after);
  }

  private end<K extends Kind>(kind: K, entity: Entities[K], live: Map<string, Entities[K]>): void {
    live.delete(entity.id);
    this.changed.of(kind).delete(entity.id);
    this.growth -= 1;
    const rows = this.ended.get(kind) ?? { fresh: [], known: [] };
    this.ended.set(kind, rows);
    this.addRow(rows, kind, entity);
  }

  private addRow<K extends Kind>({ fresh, known }: Rows, kind: K, entity: Entities[K]): void {
    (entity.serial > this.from.position ? fresh : known).push(JSON.stringify(toRow(kind, entity)));
  }
}
