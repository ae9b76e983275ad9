import { type Instance, wrongState } from '#libs/domain';
import { ApiProblem, orThrow } from '../http/problems';

const VERSION_1 = 'it runs on hardware of version 1, which has no screen. Stop it and start it to give it one';

/** Gives the run that has the screen. */
export function requireScreen(instance: Instance): NonNullable<Instance['run']> {
  const run = orThrow(instance.run ?? wrongState(instance, 'have a screen', 'running'));
  if (instance.spec.driver === 'sim') throw new ApiProblem('conflict', 'a simulated instance has no screen');
  if (instance.hardware?.version === 1) throw new ApiProblem('conflict', VERSION_1);
  return run;
}
