// The cluster as it was a moment ago, without Postgres. One copy of the present is moved back and forth along the changes
// that the feed still has, so in a burst each answer costs only as much as has changed since the one before.
import { type Change, type Cluster, hasEnded, headOf, type Kind } from '#libs/domain';
import type { Replica } from '../replica';

/** About as long as the feed keeps its changes. */
const KEPT_MS = 5000;

function put<K extends Kind>(cluster: Cluster, { kind, before, after }: Change<K>, isUndone: boolean): void {
  const entity = isUndone ? before : after;
  if (entity && !hasEnded(entity)) cluster.all(kind).put(entity);
  else cluster.all(kind).delete(after.id);
}

export class RecentClusters {
  private copy: Cluster | undefined;
  private readonly expiry = setTimeout(() => (this.copy = undefined), KEPT_MS).unref();

  constructor(private readonly replica: Pick<Replica, 'cluster' | 'feed'>) {}

  /** Gives nothing for a position that has left the feed. Use what it gives at once: the next call changes it. */
  at(position: number): Cluster | undefined {
    const { cluster: present, feed } = this.replica;
    if (position === present.position) return present;
    const [event] = feed.recent(position - 1, 1) ?? [];
    if (!event) return undefined;
    const copy = this.copy && feed.recent(this.copy.position, 1) ? this.copy : present.copy();
    const isUndone = position < copy.position;
    const changes = feed.changesBetween(Math.min(position, copy.position), Math.max(position, copy.position));
    for (const change of isUndone ? changes.reverse() : changes) put(copy, change, isUndone);
    copy.head = headOf(event);
    this.copy = copy;
    this.expiry.refresh();
    return copy;
  }
}
