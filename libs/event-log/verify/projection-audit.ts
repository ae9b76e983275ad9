// Compares every row of the projections with a replay. An ended row and a milestone never change, so they are compared
// as the replay comes to them. The live rows are compared at the end, as of one checkpoint. Counts show up any extra row.
import { type Change, hasEnded, type Kind, KINDS, type Report, streamOf } from '#libs/domain';
import type { Database, Sql } from '../database';
import { projectedPosition, tableOf, withProjections } from '../projections/checkpoint';
import { isMilestone, toMilestone, toRow } from '../projections/tables';
import type { Observer, Replay } from './replay';

const ROWS_AT_ONCE = 1000;

/** The end of the log is replayed inside a transaction, so it has to be short. */
const LAST_EVENTS = 20_000;

type Mismatch = Readonly<{ id: string; missing: boolean; columns: string[] }>;

export class ProjectionAudit {
  private readonly due = new Map<string, object[]>();
  private readonly counts = new Map<string, number>();
  private waiting = 0;
  private isOver = false;

  constructor(
    private readonly database: Database,
    private readonly replay: Replay,
    private readonly report: Report,
  ) {}

  /** Takes the replay to the projections' checkpoint, and compares the two on the way. */
  async run(observe: Observer): Promise<void> {
    const { database, replay } = this;
    for (let end = 0; !this.isOver && (end = await projectedPosition(database)) > replay.position + LAST_EVENTS;) {
      await replay.advance(end, async (events, changes) => {
        await observe(events, changes);
        this.note(changes);
        if (this.waiting >= ROWS_AT_ONCE) await this.inSnapshot((sql) => this.flush(sql));
      });
    }
    await this.inSnapshot(async (sql, checkpoint) => {
      await replay.advance(checkpoint, async (events, changes) => {
        await observe(events, changes);
        this.note(changes);
        await this.flush(sql);
      });
      for (const kind of KINDS) await this.compareLive(sql, kind);
      await this.compareCounts(sql);
    });
  }

  private async inSnapshot(work: (sql: Sql, checkpoint: number) => Promise<void>): Promise<void> {
    if (this.isOver) return;
    const isDone = await withProjections(this.database, async (sql, { head }) => {
      if (head.position < this.replay.position) return false;
      await work(sql, head.position);
      return true;
    });
    this.isOver = !isDone;
    if (this.isOver) this.fault('they began to be rebuilt meanwhile, so not all of them were compared');
  }

  private note(changes: readonly Change[]): void {
    for (const { kind, after } of this.isOver ? [] : changes) {
      if (hasEnded(after)) this.expect(tableOf(this.database, kind), toRow(kind, after));
      if (isMilestone(kind, after)) this.expect('milestones', toMilestone(streamOf(kind, after.id), after));
    }
  }

  private expect(table: string, row: object): void {
    const rows = this.due.get(table) ?? [];
    this.due.set(table, rows);
    rows.push(row);
    this.counts.set(table, (this.counts.get(table) ?? 0) + 1);
    this.waiting += 1;
  }

  private async compareLive(sql: Sql, kind: Kind): Promise<void> {
    for (const entity of this.replay.cluster.all(kind).values()) {
      this.expect(tableOf(this.database, kind), toRow(kind, entity));
      if (this.waiting >= ROWS_AT_ONCE) await this.flush(sql);
    }
    await this.flush(sql);
  }

  /** It names the columns that differ and never their values, which may be secret. */
  private async flush(sql: Sql): Promise<void> {
    for (const [table, rows] of this.due) {
      const mismatches = await sql.query<Mismatch>(
        `SELECT due.id, found.id IS NULL AS missing,
           ARRAY(SELECT key FROM jsonb_each(to_jsonb(due)) WHERE value <> to_jsonb(found) -> key) AS columns
         FROM jsonb_populate_recordset(NULL::${table}, $1) due
           LEFT JOIN ${table} found USING (${table === 'milestones' ? 'id, position' : 'id'})
         WHERE found IS DISTINCT FROM due`,
        [JSON.stringify(rows)],
      );
      for (const { id, missing, columns } of mismatches)
        this.fault(
          `the row ${id} of ${table} ${missing ? 'is missing' : `differs from the log in ${columns.join(', ')}`}`,
        );
    }
    this.due.clear();
    this.waiting = 0;
  }

  private async compareCounts(sql: Sql): Promise<void> {
    for (const table of [...KINDS.map((kind) => tableOf(this.database, kind)), 'milestones']) {
      const [{ count } = { count: 0 }] = await sql.query<{ count: number }>(`SELECT count(*) FROM ${table}`);
      const due = this.counts.get(table) ?? 0;
      if (count !== due) this.fault(`${table} has ${count} rows, but the log gives ${due}`);
    }
  }

  private fault(detail: string): void {
    this.report({ check: 'projections', position: null, detail });
  }
}
