// No decider revokes a NATS login. One is revoked when, and only when, its host or token stops having it.
import { idOf } from '../../basics/entity';
import type { Cluster, ClusterFact } from '../../cluster';
import { rootStream } from '../../entities/root/root';
import { isHonoured } from './users';

function keyLostIn({ hosts, tokens }: Cluster, { type, stream }: ClusterFact): string | null | undefined {
  if (type === 'token.revoked') return tokens.get(idOf(stream))?.natsKey;
  return type === 'host.joined' || type === 'host.removed' ? hosts.get(idOf(stream))?.natsKey : null;
}

export function revocationsFor(cluster: Cluster, facts: readonly ClusterFact[]): ClusterFact[] {
  const keys = facts.map((fact) => keyLostIn(cluster, fact)).filter((key) => typeof key === 'string');
  return keys.length === 0 ? [] : [{ type: 'cluster.keys-revoked', stream: rootStream(cluster.root), data: { keys } }];
}

const tokenKeys = (cluster: Cluster, honoured: boolean): string[] =>
  [...cluster.tokens.values()].flatMap((token) =>
    token.natsKey && isHonoured(cluster, token) === honoured ? token.natsKey : [],
  );

/** All that NATS has to turn away just now. */
export const barredKeys = (cluster: Cluster): string[] => [...cluster.root.revokedKeys, ...tokenKeys(cluster, false)];

/** Those of tokens that it has to let in. */
export const admittedKeys = (cluster: Cluster): string[] => tokenKeys(cluster, true);
