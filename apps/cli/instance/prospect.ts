// Whether there is any point in waiting longer.
import type { InstanceView } from '#libs/contract';
import type { InstanceState } from '#libs/domain';
import { AdvisedFailure } from '../complaint';
import { render } from '../output/text';
import { standing } from './views';

/** `unplaced` may still arrive, but only if the cluster changes. `lost` needs a new order. */
export type Prospect = 'arrived' | 'underway' | 'unplaced' | 'lost';

export function prospectOf({ state, reason }: Pick<InstanceView, 'state' | 'reason'>, goal: InstanceState): Prospect {
  if (state === goal) return 'arrived';
  if (goal === 'destroyed') return 'underway';
  if (state === 'destroyed') return 'lost';
  if (goal === 'destroying') return 'underway';
  if (state === 'destroying' || state === 'held' || state === 'stopped') return 'lost';
  return state === 'pending' && /^no host (fits\.|is registered)/.test(reason ?? '') ? 'unplaced' : 'underway';
}

/** What to say of the instances that have not arrived, if there are any, through the worst of them. */
export function shortfall(instances: readonly InstanceView[], goal: InstanceState): AdvisedFailure | undefined {
  const missing = instances.filter((instance) => prospectOf(instance, goal) !== 'arrived');
  const worst = missing.find((instance) => prospectOf(instance, goal) === 'lost') ?? missing[0];
  if (!worst) return undefined;
  const prospect = prospectOf(worst, goal);
  const share = instances.length > 1 ? `${missing.length} of ${instances.length} are not ${goal}. ` : '';
  const lateness = prospect === 'underway' ? 'The time is up, and ' : '';
  return new AdvisedFailure(share + lateness + render(standing(worst)), adviceOn(worst, prospect, goal));
}

function adviceOn({ name, state }: InstanceView, prospect: Prospect, goal: InstanceState): string | undefined {
  if (prospect === 'unplaced') {
    return `It stays queued, and starts once a host fits. See each host's reason with \`drover instance explain ${name}\`.`;
  }
  if (prospect === 'underway')
    return `Nothing was undone. Wait on with \`drover instance wait ${name} --state ${goal}\`.`;
  if (state !== 'held' && state !== 'stopped') return undefined;
  return `See what happened with \`drover instance history ${name}\`, and try again with \`drover instance start ${name}\`.`;
}
