// Clusters of the past. People page through one moment, or step to its neighbours, so the last few are kept and the next
// is made from the nearest. One is made at a time, which bounds the memory and the connections that the past can take.
import { LRUMap } from 'mnemonist';
import { Cluster, type Head } from '#libs/domain';
import { forEachYielding } from '#libs/runtime';
import type { Database } from '../database';
import { EventReader } from '../event-reader';
import { rewind } from './rewind';

const KEPT = 4;
const KEPT_MS = 60_000;

/** Reading this many events in order costs less than looking up the streams that they belong to. */
const MAX_ROLL = 20_000;

export class PastClusters {
  private readonly kept = new LRUMap<number, Cluster>(KEPT);
  private readonly expiry = setTimeout(() => this.kept.clear(), KEPT_MS).unref();
  private generation = 0;
  private turn: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly database: Database,
    private readonly present: () => Cluster,
  ) {}

  /**
   * `head` ends a command that the present has folded. It gives nothing while the projections are too far behind. Do not
   * change what it gives.
   */
  at(head: Head, unwanted?: AbortSignal): Promise<Cluster | undefined> {
    const cluster = this.recall(head);
    if (cluster) return Promise.resolve(cluster);
    const made = this.turn.then(async () => {
      unwanted?.throwIfAborted();
      const fresh = this.recall(head) ?? (await this.make(head));
      if (fresh) this.kept.set(head.position, fresh);
      return fresh;
    });
    this.turn = made.catch(() => undefined);
    return made;
  }

  private recall({ position }: Head): Cluster | undefined {
    const { generation } = this.present().root;
    if (generation !== this.generation) this.kept.clear();
    this.generation = generation;
    this.expiry.refresh();
    return position === 0 ? new Cluster() : this.kept.get(position);
  }

  private async make(head: Head): Promise<Cluster | undefined> {
    const present = this.present();
    if (present.position === head.position) return present.copy();
    const known = [...this.kept.values()].sort((a, b) => a.position - b.position);
    const earlier = known.findLast(({ position }) => position < head.position);
    if (!earlier || head.position - earlier.position > MAX_ROLL)
      return rewind(this.database, known.find(({ position }) => position > head.position) ?? present, head);
    const events = await new EventReader(this.database).read({ after: earlier.position, upTo: head.position });
    const cluster = earlier.copy();
    await forEachYielding(events, (event) => cluster.apply(event));
    return cluster;
  }
}
