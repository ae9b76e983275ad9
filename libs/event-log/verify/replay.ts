// Reads the whole log through an auditor, on a connection of its own, so that it takes none from those that serve. Keys and
// run ids are too many to remember, and go to a temporary table that ends with that connection.
import {
  type Change,
  Auditor,
  type Claim,
  type Cluster,
  type ClusterEvent,
  KEY_LIFE_MS,
  type Report,
} from '#libs/domain';
import { mapYielding } from '#libs/runtime';
import { connectForScan, type Connection } from '../connection';
import { EventReader } from '../event-reader';
import type { Primary } from '../primary';

/** Folding a page holds up everything else in the process, so it is small. */
const PAGE = 1000;
const MAX_REPEATS = 10_000;

export type Observer = (events: readonly ClusterEvent[], changes: readonly Change[]) => Promise<void> | void;

type Repeat = Pick<Claim, 'check' | 'id' | 'position'> & Readonly<{ earlier: number }>;

export class Replay {
  /** The last event that it has read. */
  position = 0;
  private readonly auditor: Auditor;

  private constructor(
    private readonly log: Connection,
    private readonly report: Report,
    private readonly stopped: AbortSignal,
  ) {
    this.auditor = new Auditor(report);
  }

  static async open(primary: Primary, report: Report, stopped: AbortSignal): Promise<Replay> {
    return new Replay(await connectForScan(primary, 'drover-verify'), report, stopped);
  }

  get cluster(): Cluster {
    return this.auditor.cluster;
  }

  /** `upTo` is where a command is known to have ended. */
  async advance(upTo: number, observe: Observer): Promise<void> {
    await this.log.query(
      'CREATE TEMPORARY TABLE IF NOT EXISTS claims ("check" text, id text COLLATE "C", position bigint, at bigint)',
    );
    while (this.position < upTo) {
      this.stopped.throwIfAborted();
      const events = await new EventReader(this.log).read({ after: this.position, upTo, limit: PAGE });
      const last = events.at(-1);
      if (!last) this.report({ check: 'gaps', position: upTo, detail: `the log has nothing after ${this.position}` });
      this.position = last?.position ?? upTo;
      const audited = await mapYielding(this.auditor.take(events, this.position === upTo), (each) => each);
      const [changes, claims] = [audited.flatMap(({ change }) => change ?? []), audited.flatMap((each) => each.claims)];
      const insert = 'INSERT INTO claims SELECT * FROM json_populate_recordset(NULL::claims, $1)';
      await Promise.all([this.log.query(insert, [JSON.stringify(claims)]), observe(events, changes)]);
    }
  }

  /** Reports each run id that was used before, and each key that was used within its life. */
  async checkClaims(): Promise<void> {
    const repeats = await this.log.query<Repeat>(
      `SELECT "check", id, position, earlier FROM (
         SELECT *, lag(position) OVER uses AS earlier, at - lag(at) OVER uses AS since FROM claims
         WINDOW uses AS (PARTITION BY id, "check" ORDER BY position)) claim
       WHERE earlier IS NOT NULL AND ("check" = 'runs' OR since < $1) ORDER BY position + 0 LIMIT ${MAX_REPEATS}`,
      [KEY_LIFE_MS],
    );
    for (const { check, id, position, earlier } of repeats) {
      const what = check === 'runs' ? `the run id ${id}` : 'its idempotency key';
      this.report({ check, position, detail: `${what} had been used by event ${earlier}` });
    }
  }

  close(): void {
    this.log.close();
  }
}
