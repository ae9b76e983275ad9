import type { Receipt } from '../basics/entity';
import type { Change, Cluster } from './cluster';
import { type ClusterEvent, type ClusterFact, EVENT_SCHEMA } from './events';
import { withOwnerIds } from './owners';

export type CommandSource = Readonly<{ command: string; actor: string; now: number; receipt?: Receipt }>;

/** Turns the facts of one command into the log's next events, and folds each into `cluster` as it is asked for. */
export function* recording(
  cluster: Cluster,
  facts: readonly ClusterFact[],
  source: CommandSource,
  onChange?: (change: Change) => void,
): Generator<ClusterEvent> {
  const at = Math.max(source.now, cluster.head.at);
  let left = facts.length;
  for (const fact of facts) {
    // A spread would take several times as long, and the compiler cannot see that these parts are of one fact.
    const event = {
      position: cluster.position + 1,
      version: cluster.versionOf(fact.stream) + 1,
      schema: EVENT_SCHEMA,
      at,
      actor: source.actor,
      command: --left === 0 ? { type: source.command, last: true, ...source.receipt } : { type: source.command },
      type: fact.type,
      stream: fact.stream,
      data: withOwnerIds(cluster, fact),
      private: fact.private,
    } as ClusterEvent;
    const change = cluster.apply(event);
    if (change) onChange?.(change);
    yield event;
  }
}

export const record = (...command: Parameters<typeof recording>): ClusterEvent[] => [...recording(...command)];
