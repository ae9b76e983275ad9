// A change may be made to depend on a resource being as its caller last saw it.
import { idOf, kindOf, type Stamp } from '../basics/entity';
import { refuse, type Refused } from '../basics/refusal';
import type { Cluster } from './cluster';
import { isKind } from './events';

/** `stream` is null where there was no such resource. `*` among the tags stands for any. */
export type Precondition = Readonly<{ stream: string | null; etags: readonly string[] }>;

/** Every event of the entity changes it. A restore can use a position again, but not in the same generation. */
export const etagOf = ({ root }: Cluster, { position }: Stamp): string => `"${root.generation}-${position}"`;

export function checkPrecondition(cluster: Cluster, { stream, etags }: Precondition): Refused | null {
  const kind = kindOf(stream ?? '');
  const entity = stream !== null && isKind(kind) ? cluster.all(kind).get(idOf(stream)) : undefined;
  if (!entity) return refuse('stale', 'there is no such resource now', 'If-Match');
  return etags.includes('*') || etags.includes(etagOf(cluster, entity))
    ? null
    : refuse('stale', `the ${kind} has changed since it was read. Read it again`, 'If-Match');
}
