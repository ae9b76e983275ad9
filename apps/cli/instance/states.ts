import type { InstanceState } from '#libs/domain';
import type { Tone } from '../output/text';

export const STATE_TONES: Readonly<Record<InstanceState, Tone>> = {
  pending: 'busy',
  starting: 'busy',
  held: 'bad',
  broken: 'bad',
  running: 'good',
  pausing: 'busy',
  paused: 'faint',
  unpausing: 'busy',
  migrating: 'busy',
  suspending: 'busy',
  suspended: 'faint',
  resuming: 'busy',
  stopping: 'busy',
  stopped: 'faint',
  orphaned: 'bad',
  destroying: 'busy',
  destroyed: 'faint',
};

/** The domain's own list takes too long to load. The compiler keeps this one whole. */
export const STATES = Object.keys(STATE_TONES) as readonly InstanceState[];
