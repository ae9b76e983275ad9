import { digestsOf } from '../../values/instance-spec';
import type { Instance } from './instance';

type Holder = Pick<Instance, 'spec' | 'snapshots'> & Partial<Pick<Instance, 'applied' | 'run'>>;

/** The blobs of its spec, and the discs that its guest still has, is being given, or had at a snapshot of its memory. */
export function digestsHeldBy({ spec, applied, run, snapshots }: Holder): string[] {
  const others = [applied, run?.change?.value, ...snapshots.map(({ memory }) => memory)];
  return [...digestsOf(spec), ...others.flatMap((each) => each?.cdroms ?? []).flatMap((disc) => disc?.digest ?? [])];
}
