import type { Change, Cluster } from './cluster';
import type { Receipt } from './entity';
import { type ClusterEvent, type ClusterFact, EVENT_SCHEMA } from './events';
import { withOwnerIds } from './owners';

export type Origin = Readonly<{ command: string; actor: string; now: number; receipt?: Receipt }>;

/** Turns the facts of one command into the log's next events, and folds them into `cluster`. */
export function record(
  cluster: Cluster,
  facts: readonly ClusterFact[],
  origin: Origin,
  onChange?: (change: Change) => void,
): ClusterEvent[] {
  const at = Math.max(origin.now, cluster.head.at);
  return facts.map((fact, index) => {
    // A spread would take several times as long, and the compiler cannot see that these parts are of one fact.
    const event = {
      position: cluster.position + 1,
      version: cluster.versionOf(fact.stream) + 1,
      schema: EVENT_SCHEMA,
      at,
      actor: origin.actor,
      command:
        index === facts.length - 1 ? { type: origin.command, last: true, ...origin.receipt } : { type: origin.command },
      type: fact.type,
      stream: fact.stream,
      data: withOwnerIds(cluster, fact),
      private: fact.private,
    } as ClusterEvent;
    const change = cluster.apply(event);
    if (change) onChange?.(change);
    return event;
  });
}
