import {
  type ClusterEvent,
  type Entities,
  foldInto,
  isKnown,
  KEY_LIFE_MS,
  type Kind,
  type Receipt,
  streamOf,
  upcast,
} from '#libs/domain';
import { Failure, mapYielding } from '#libs/runtime';
import type { Sql } from './database';

export type EventFilter = Readonly<{
  after: number;
  upTo?: number;
  limit?: number;
  stream?: string;
  types?: readonly string[];
  /** Only the events that `isOfProject`. */
  project?: string;
}>;

export type Span = Readonly<{ stream: string; after: number }>;

export type KeptReceipt = Required<Receipt> & Readonly<{ position: number }>;

export class UnknownEvent extends Failure {
  constructor({ position, type }: ClusterEvent) {
    super(`Event ${position} of the log (${type}) was written by a newer drover. Upgrade this one.`);
  }
}

/** An event that any release wrote, in today's shape. */
export function admit(event: ClusterEvent): ClusterEvent {
  if (!isKnown(event)) throw new UnknownEvent(event);
  return upcast(event);
}

/** An event's time in milliseconds. `extract` would go through decimals, at several times the cost. */
export const AT_MS = `round(date_part('epoch', at) * 1000)::bigint`;

/** An event as one text. The driver spends more on each column than JSON.parse does on all that it holds. */
export const EVENT_TEXT = `concat('[', position, ',"', stream, '",', version, ',"', type, '",', schema, ',', ${AT_MS}, ',',
  to_json(actor), ',', command, ',', data, ',', coalesce(private, 'null'), ']') AS text`;

export type EventRow = Readonly<{ text: string }>;

export function eventIn({ text }: EventRow): ClusterEvent {
  const [position, stream, version, type, schema, at, actor, command, data, secret] = JSON.parse(text) as unknown[];
  return admit({ position, stream, version, type, schema, at, actor, command, data, private: secret } as ClusterEvent);
}

/** Reads the log. In a query, `position + 0` keeps the planner from walking the whole log by its primary key. */
export class EventReader {
  constructor(private readonly sql: Sql) {}

  async read({ after, upTo, limit, stream, types, project }: EventFilter): Promise<ClusterEvent[]> {
    const rows = await this.sql.query<EventRow>(
      `SELECT ${EVENT_TEXT} FROM events
       WHERE position > $1 AND ($2::bigint IS NULL OR position <= $2)
         AND ($3::text IS NULL OR stream = $3) AND ($4::text[] IS NULL OR type = ANY ($4))
         AND ($6::text IS NULL OR type = 'cluster.restored' OR (type NOT LIKE 'token.%'
           -- Looking for the name costs far less than parsing the text.
           AND strpos(data::text, $6) > 0
           AND $6 = data ->> CASE WHEN type LIKE 'project.%' THEN 'name' ELSE 'project' END))
       ORDER BY ${stream === undefined ? 'position' : 'version'} LIMIT $5`,
      [after, upTo, stream, types, limit, project],
    );
    return mapYielding(rows, eventIn);
  }

  /** About `limit` events, ending where a command ends. */
  async readCommands(after: number, limit: number): Promise<ClusterEvent[]> {
    let events = await this.read({ after, limit });
    while (events.length > 0) {
      const end = events.findLastIndex(({ command }) => command.last);
      if (end >= 0) return events.slice(0, end + 1);
      const more = await this.read({ after: after + events.length, limit });
      if (more.length === 0) throw new Error(`the log ends in the middle of a command, at ${after + events.length}`);
      events = events.concat(more);
    }
    return events;
  }

  /** Entities as they were at a position, by id, even if they have ended since. */
  async entitiesAt<K extends Kind>(kind: K, ids: readonly string[], upTo: number): Promise<Map<string, Entities[K]>> {
    const rows = await this.sql.query<EventRow>(
      `SELECT ${EVENT_TEXT} FROM events WHERE stream = ANY ($1) AND position + 0 <= $2 ORDER BY stream, version`,
      [ids.map((id) => streamOf(kind, id)), upTo],
    );
    return foldInto(new Map(), kind, rows.map(eventIn));
  }

  /** From each stream, up to `length` events after a version. Those of one stream come in order. */
  async readSpans(spans: readonly Span[], length: number, upTo: number): Promise<ClusterEvent[]> {
    const rows = await this.sql.query<EventRow>(
      `SELECT ${EVENT_TEXT} FROM unnest($1::text[], $2::integer[]) AS span (name, after),
         LATERAL (SELECT * FROM events WHERE stream = name AND version > after AND version <= after + $3
           AND position + 0 <= $4 ORDER BY version) event`,
      [spans.map(({ stream }) => stream), spans.map(({ after }) => after), length, upTo],
    );
    return rows.map(eventIn);
  }

  /** The commands that used these keys in the last day, oldest to newest. */
  async receipts(keys: readonly string[], now: number): Promise<KeptReceipt[]> {
    if (keys.length === 0) return [];
    return this.sql.query<KeptReceipt>(
      `SELECT position, command ->> 'key' AS key, command ->> 'hash' AS hash, command -> 'subjects' AS subjects
       FROM events WHERE command ? 'key' AND command ->> 'key' = ANY ($1) AND at > $2 ORDER BY position + 0`,
      [keys, new Date(now - KEY_LIFE_MS)],
    );
  }

  /** Every run of each of these instances, as `runsIn` gives them. One that the log has never heard of is left out. */
  async pastRuns(instances: readonly string[]): Promise<Map<string, ReadonlySet<string>>> {
    if (instances.length === 0) return new Map();
    const rows = await this.sql.query<{ id: string; runs: string[] }>(
      `SELECT split_part(stream, '/', 2) AS id, array_remove(array_agg(DISTINCT run), NULL) AS runs
       FROM events, unnest(ARRAY[data ->> 'run', data #>> '{status,migration,target,id}']) AS run
       WHERE stream = ANY ($1) GROUP BY stream`,
      [instances.map((id) => streamOf('instance', id))],
    );
    return new Map(rows.map(({ id, runs }) => [id, new Set(runs)]));
  }
}
