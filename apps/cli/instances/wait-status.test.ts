import type { InstanceView } from '#libs/contract';
import { originsOf, waitStatusOf, waitFailure } from './wait-status';

const CODES: Record<string, string> = { 'no host fits. h1: cordoned': 'no-room', 'no host is registered': 'no-hosts' };

const instance = (name: string, state: string, reason: string | null = null) =>
  ({
    name,
    state,
    reason,
    reasonCode: CODES[reason ?? ''] ?? null,
    host: null,
    driver: 'qemu',
    stale: false,
  }) as InstanceView;

test.each([
  ['running', null, 'running', 'arrived'],
  ['stopping', 'restarting; waiting for the guest to power off', 'running', 'underway'],
  ['pending', 'it could not start on h1: no KVM; trying again after 1 s', 'running', 'underway'],
  ['orphaned', null, 'running', 'underway'],
  ['running', null, 'stopped', 'underway'],
  ['stopped', null, 'destroyed', 'underway'],
  ['pending', 'no host fits. h1: cordoned', 'running', 'unplaced'],
  ['pending', 'no host is registered', 'running', 'unplaced'],
  ['resuming', null, 'running', 'underway'],
  ['paused', 'its disk is full', 'running', 'lost'],
  ['suspended', null, 'running', 'lost'],
  ['held', null, 'running', 'lost'],
  ['held', null, 'stopped', 'lost'],
  ['stopped', null, 'running', 'lost'],
  ['destroying', null, 'stopped', 'lost'],
  ['destroyed', null, 'running', 'lost'],
] as const)('%s (%s), on the way to %s, is %s', (state, reason, goal, status) => {
  expect(waitStatusOf(instance('a', state, reason), goal)).toBe(status);
});

test('a waitFailure among many counts them, and tells of the worst', () => {
  const all = [instance('a', 'running'), instance('b', 'starting'), instance('c', 'held', 'no KVM')];
  expect(waitFailure(all, 'running')).toMatchObject({
    message: '2 of 3 are not running. c is held: no KVM',
    advice: [expect.stringContaining('drover instance start c')],
  });
  expect(waitFailure(all.slice(0, 1), 'running')).toBeUndefined();
});

test('an action that falls back has failed, though a plain wait in that state goes on', () => {
  const back = instance('a', 'running', 'the disk is full');
  expect(waitFailure([back], 'suspended', { failsBackTo: ['running'] })?.message).toBe(
    'a is still running: the disk is full',
  );
  expect(waitStatusOf(back, 'suspended')).toBe('underway');
});

test('a migration has arrived only on another host', () => {
  const on = (host: string, state: string) => ({ ...instance('a', state), id: '1', host });
  const endings = { mayBePaused: true, origins: originsOf([on('h1', 'migrating')]) };
  const seen = [
    on('h1', 'migrating'),
    on('h1', 'running'),
    on('h1', 'paused'),
    on('h2', 'running'),
    on('h2', 'paused'),
  ];
  expect(seen.map((each) => waitStatusOf(each, 'running', endings))).toEqual([
    'underway',
    'undone',
    'undone',
    'arrived',
    'arrived',
  ]);
});
