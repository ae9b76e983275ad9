import type { Cluster } from '../cluster';
import { accept, type Context, type Decision } from '../decision';
import { streamOf } from '../entity';

/** Somebody has seen the log at this point. If the log does not go that far, it has lost events. */
export type BeginGeneration = Readonly<{ seen: Readonly<{ generation: number; position: number }> }>;

export function beginGeneration({ root, position }: Cluster, { seen }: BeginGeneration, { now }: Context): Decision {
  if (seen.generation < root.generation || (seen.generation === root.generation && seen.position <= position))
    return accept([]);
  const generation = Math.max(seen.generation + 1, Math.floor(now / 1000));
  return accept([
    { type: 'cluster.restored', stream: streamOf('cluster', root.id), data: { generation, lastKept: position } },
  ]);
}
