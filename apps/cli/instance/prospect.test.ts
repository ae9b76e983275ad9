import type { InstanceView } from '#libs/contract';
import { prospectOf, shortfall } from './prospect';

const instance = (name: string, state: string, reason: string | null = null) =>
  ({ name, state, reason, host: null, driver: 'qemu', stale: false }) as InstanceView;

test.each([
  ['running', null, 'running', 'arrived'],
  ['stopping', 'restarting; waiting for the guest to power off', 'running', 'underway'],
  ['pending', 'it could not start on h1: no KVM; trying again after 1 s', 'running', 'underway'],
  ['orphaned', null, 'running', 'underway'],
  ['running', null, 'stopped', 'underway'],
  ['stopped', null, 'destroyed', 'underway'],
  ['pending', 'no host fits. h1: cordoned', 'running', 'unplaced'],
  ['pending', 'no host is registered', 'running', 'unplaced'],
  ['held', null, 'running', 'lost'],
  ['held', null, 'stopped', 'lost'],
  ['stopped', null, 'running', 'lost'],
  ['destroying', null, 'stopped', 'lost'],
  ['destroyed', null, 'running', 'lost'],
] as const)('%s (%s), on the way to %s, is %s', (state, reason, goal, prospect) => {
  expect(prospectOf({ state, reason }, goal)).toBe(prospect);
});

test('a shortfall among many counts them, and tells of the worst', () => {
  const all = [instance('a', 'running'), instance('b', 'starting'), instance('c', 'held', 'no KVM')];
  expect(shortfall(all, 'running')).toMatchObject({
    message: '2 of 3 are not running. c is held: no KVM',
    advice: expect.stringContaining('drover instance start c'),
  });
  expect(shortfall(all.slice(0, 1), 'running')).toBeUndefined();
});
