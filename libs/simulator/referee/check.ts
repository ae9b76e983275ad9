import type { Instance } from '#libs/domain';
import type { Guest } from '../host/guest';
import type { Observer, World } from '../world/world';

/** Holds the cluster to one promise. */
export type Check = Readonly<{
  /** Called at every step. It asserts. */
  see?: Observer;
  /** Once the faults have ended: what is not yet as it should be. It must come to say nothing. */
  whatIsUnsettled?: () => string | undefined;
}>;

export const instancesOf = ({ log }: World): Instance[] => [...log.truth.instances.values()];

export const guestsOf = ({ guests }: World, instance: string): Guest[] =>
  guests.filter(({ run }) => run.instance === instance);
