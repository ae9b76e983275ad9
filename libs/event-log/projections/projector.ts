// Keeps the projection tables in step with the log. It holds the live entities that it has lately met, and nothing of
// the ended ones, so a rebuild is the same work from position 0 in flat memory. Three things overlap: Postgres sends the
// next page, this process folds the one before, and Postgres stores the batch before that.
import { type ClusterEvent, type Head, idOf, isKind, type Kind, kindOf } from '#libs/domain';
import { forEachYielding } from '#libs/runtime';
import type { Database } from '../database';
import type { Feed } from '../feed';
import { inBackground, readAhead } from '../read-ahead';
import { eraseSecrets } from './erase';
import { projectedEntities } from './queries';
import { repairProjections, storeBatch } from './store';
import { EntityMaps, ProjectionBatch } from './batch';

type Page = readonly ClusterEvent[];

/** A longer page would outlive the young generation of the heap, and be copied. */
const PAGE = 700;

/** The longer it is, the more instances begin and end within one, and the more memory their rows take meanwhile. */
const MAX_BATCH = { events: 300_000, instances: 20_000 };

/** Once it has caught up, it lets go of more instances than this, and reads again the few that change. */
const MOST_KEPT = 20_000;

/** After any failure it is worthless, and another has to be opened. */
export class Projector {
  private live = new EntityMaps();
  private isPartlyLoaded: boolean;
  /** Until then `eraseDue` need not ask Postgres. */
  private nextErasureAt = -Infinity;

  private constructor(
    private readonly database: Database,
    private readonly log: Pick<Feed, 'read'>,
    private head: Head,
  ) {
    this.isPartlyLoaded = head.position > 0;
  }

  /** Starts the tables afresh unless they are sound. */
  static async open(database: Database, log: Pick<Feed, 'read'>): Promise<Projector> {
    return new Projector(database, log, await repairProjections(database));
  }

  get position(): number {
    return this.head.position;
  }

  /** Projects what the log has. With nothing to project, it still checks that the tables are as it left them. */
  async catchUp(stopped: AbortSignal): Promise<void> {
    let batch = new ProjectionBatch(this.head);
    let stored = Promise.resolve();
    for await (const page of readAhead<Page>((last) => this.pageAfter(last, stopped))) {
      if (this.isPartlyLoaded) await this.loadMissing(page);
      await forEachYielding(page, (event) => batch.take(event, this.live));
      if (batch.length < MAX_BATCH.events && batch.changedInstances < MAX_BATCH.instances) continue;
      await stored;
      stored = inBackground(storeBatch(this.database, batch));
      batch = new ProjectionBatch(batch.head);
    }
    await stored;
    if (stopped.aborted) return;
    await storeBatch(this.database, batch);
    if (batch.head.position > this.head.position) this.nextErasureAt = -Infinity;
    this.head = batch.head;
    if (this.live.of('instance').size <= MOST_KEPT) return;
    this.live = new EntityMaps();
    this.isPartlyLoaded = true;
  }

  /** Erases some of the secrets that are due, and says whether there may be more. */
  async eraseDue(now: number): Promise<boolean> {
    if (now < this.nextErasureAt) return false;
    const { hasMore, nextDueAt } = await eraseSecrets(this.database, now);
    this.nextErasureAt = nextDueAt;
    return hasMore;
  }

  /** A busy log never runs dry, so a page that is far from full ends the round if no whole one is waiting. */
  private async pageAfter(page: Page | undefined, stopped: AbortSignal): Promise<Page | undefined> {
    const after = page?.at(-1)?.position ?? this.head.position;
    const isLast = !!page && page.length < PAGE / 10 && (await this.log.read(after + PAGE, 1)).length === 0;
    const next = isLast || stopped.aborted ? [] : await this.log.read(after, PAGE);
    return next.length > 0 ? next : undefined;
  }

  /** Reads the rows of entities that began before this page, and that it does not hold. */
  private async loadMissing(page: Page): Promise<void> {
    const begun = new Set<string>();
    const missing = new Map<Kind, Set<string>>();
    for (const { stream, version } of page) {
      const kind = kindOf(stream);
      if (version === 1) begun.add(stream);
      else if (isKind(kind) && !this.live.of(kind).has(idOf(stream)) && !begun.has(stream))
        missing.set(kind, (missing.get(kind) ?? new Set<string>()).add(idOf(stream)));
    }
    for (const [kind, ids] of missing) {
      for (const entity of await projectedEntities(this.database, kind, [...ids]))
        this.live.of(kind).set(entity.id, entity);
    }
  }
}
