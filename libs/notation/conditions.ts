import type { DrainView, GroupView, HostView, InstanceView, ServiceView, UnitView } from '#libs/contract';
import { marks, tally } from './phrases';

export type Tone = 'good' | 'busy' | 'bad' | 'faint' | 'strong';

/** How something stands, in a word or two. */
export type Condition = Readonly<{ text: string; tone: Tone }>;

export const toned = (tone: Tone, text: string): Condition => ({ text, tone });

type InstanceState = InstanceView['state'];

export const INSTANCE_TONES: Readonly<Record<InstanceState, Tone>> = {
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
export const STATES = Object.keys(INSTANCE_TONES) as readonly InstanceState[];

export const instanceCondition = ({ state }: Pick<InstanceView, 'state'>): Condition =>
  toned(INSTANCE_TONES[state], state);

export const HOST_TONES: Readonly<Record<HostView['state'], Tone>> = {
  new: 'busy',
  up: 'good',
  down: 'bad',
  fenced: 'bad',
  'version-mismatch': 'bad',
};

export const isSimulated = ({ drivers }: HostView): boolean =>
  drivers.length > 0 && drivers.every((driver) => driver === 'sim');

export const hostCondition = ({ state }: HostView): Condition => toned(HOST_TONES[state], state);

const isShutDown = ({ shuttingDown, state }: HostView): boolean => shuttingDown && state !== 'up';

export const hostCaveats = (host: HostView): string =>
  marks({
    simulated: isSimulated(host),
    'shutting down': host.shuttingDown && host.state === 'up',
    'shut down': isShutDown(host),
    cordoned: host.cordoned && !host.drain,
    draining: host.drain?.state === 'draining',
    'drain blocked': host.drain?.state === 'blocked',
    drained: host.drain?.state === 'drained',
    stale: host.stale && !isShutDown(host),
  });

/** Such as `3 moved, 2 stopped, 1 of 6 still here`. */
export function drainTally({ total, moved, stopped, remaining, disksLeft }: DrainView): string {
  const counts = [tally({ moved, stopped }), `${remaining} of ${total} still here`].filter(Boolean).join(', ');
  return disksLeft > 0 ? `${counts}; it keeps the local disks of ${disksLeft}` : counts;
}

/** A host that is empty is not yet safe to wipe while it has disks, and what was stopped is down. */
export const drainTone = ({ state, stopped, disksLeft }: DrainView): Tone =>
  state === 'blocked' ? 'bad' : state === 'drained' && stopped + disksLeft === 0 ? 'good' : 'busy';

export function groupCondition(group: GroupView): Condition {
  if (group.state === 'destroyed' || group.state === 'freed') return toned('faint', group.state);
  if (group.needsOperator) return toned('bad', 'stuck');
  if (group.state === 'destroying') return toned('busy', 'destroying');
  if (group.converged) return toned('good', 'converged');
  const update = group.update?.state;
  if (update === 'rolling') return toned('busy', 'updating');
  return toned('busy', update === 'paused' || update === 'rolling-back' ? update : 'converging');
}

const TROUBLE_WORDS: Readonly<Record<NonNullable<ServiceView['trouble']>['code'], string>> = {
  'hook-failed': 'in error',
  'no-instance': 'degraded',
  'instance-down': 'degraded',
  'host-silent': 'degraded',
  blocked: 'blocked',
  'removal-waits': 'stuck',
};

export function serviceCondition({ removing, settled, trouble, units }: ServiceView): Condition {
  if (units.some(({ state }) => state === 'error')) return toned('bad', 'in error');
  if (trouble) return toned('bad', removing ? 'stuck' : TROUBLE_WORDS[trouble.code]);
  if (removing) return toned('busy', 'being removed');
  return settled ? toned('good', 'settled') : toned('busy', 'unsettled');
}

export function unitCondition({ state, reason, removing, trouble }: UnitView): Condition {
  if (state === 'error') return toned('bad', state);
  const tone = trouble ? 'bad' : reason === null && !removing ? 'good' : 'busy';
  if (removing) return toned(tone, state === 'removed' ? state : 'leaving');
  return toned(tone, trouble?.code === 'instance-down' || trouble?.code === 'host-silent' ? 'down' : state);
}

export const workloadCondition = ({ workload }: UnitView): Condition | null =>
  workload &&
  toned(workload.state === 'active' ? 'good' : workload.state === 'blocked' ? 'bad' : 'busy', workload.state);
