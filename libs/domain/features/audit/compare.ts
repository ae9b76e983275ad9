import { isSame } from '../../basics/differences';
import { type Cluster, KINDS } from '../../cluster';

/** A field that is undefined does not survive the projections, and that is no difference. */
const asStored = (entity: object): unknown => JSON.parse(JSON.stringify(entity));

const agree = (due: object, found: object): boolean => isSame(due, found) || isSame(asStored(due), asStored(found));

/** For each entity of either cluster, how `copy` is wrong about it, or null. A caller can rest between them. */
export function* disagreements(truth: Cluster, copy: Cluster): Generator<string | null> {
  for (const kind of KINDS) {
    for (const due of truth.all(kind).values()) {
      const found = copy.all(kind).get(due.id);
      if (!found) yield `lacks ${kind}/${due.id}`;
      else yield agree(due, found) ? null : `differs from the log in ${kind}/${due.id}`;
    }
    for (const { id } of copy.all(kind).values())
      yield truth.all(kind).get(id) ? null : `has ${kind}/${id}, and the log does not`;
  }
}
