// Promise 5: all state follows from the log.
import assert from 'node:assert';
import { Cluster, isSame, KINDS } from '#libs/domain';
import { Follower } from '../services/follower';
import type { World } from '../world/world';
import type { Check } from './check';

const contentsOf = (cluster: Cluster): unknown => KINDS.map((kind) => [...cluster.all(kind).values()]);

export const allFollowsFromTheLog = ({ log, programs }: World): Check => ({
  see(observation) {
    if (observation.kind !== 'folded' || observation.replica.position !== log.truth.position) return;
    for (const { kind, after } of observation.changes) {
      const isTrue = isSame(observation.replica.all(kind).get(after.id), log.truth.all(kind).get(after.id));
      assert(isTrue, 'promise 5: a replica differs from the log');
    }
  },
  whatIsUnsettled() {
    const rebuilt = new Cluster();
    for (const event of log.events) rebuilt.apply(event);
    const contents = contentsOf(rebuilt);
    for (const { name, life } of programs.values())
      if (life instanceof Follower)
        assert(isSame(contentsOf(life.cluster), contents), `promise 5: the replica of ${name} differs from the log`);
    return undefined;
  },
});
