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

/** A plan makes one to see that a backup boots, and then deletes it for good. */
export const isOfBootTest = (name: string): boolean => name.startsWith('boot-test-');

export const guestsOf = ({ guests }: World, instance: string): Guest[] =>
  guests.filter(({ run }) => run.instance === instance);
