import type { RelationView, ServiceView, UnitView } from '#libs/contract';
import { type Goal, waitStatusOf, type ServicesState } from './wait-status';

const BUSY = { reason: 'running start' };
const FAILED = { state: 'error', reason: 'hook failed' } as const;

/** `blog` is related to `db`, and nothing else is. */
function fetchServices(units: Record<string, Partial<UnitView>>, isEnding = false): ServicesState {
  const all = Object.entries(units).map(([name, fields]) => ({
    ...{ id: name, name, state: 'started', reason: null, instance: 'i', container: null, charm: 'new' },
    ...fields,
  }));
  const services = ['blog', 'db', 'other'].map((name) => {
    const own = all.filter((unit) => unit.name.startsWith(name));
    return { id: name, name, charm: 'new', units: own } as unknown as ServiceView;
  });
  const relation = { id: 'r', endpoints: ['blog:db', 'db:server'], removing: isEnding } as unknown as RelationView;
  return { services, relations: [relation] };
}

const CALM = fetchServices({ 'blog/0': {}, 'db/0': {} });

const outlook = (before: ServicesState, now: ServicesState, goal: Partial<Goal> = {}) =>
  waitStatusOf(before, now, { services: ['blog'], ...goal }).is;

test('a change is followed into related services, and no others', () => {
  expect(outlook(CALM, fetchServices({ 'db/0': BUSY }))).toBe('underway');
  expect(outlook(CALM, fetchServices({ 'db/0': FAILED }))).toBe('stuck');
  expect(outlook(CALM, fetchServices({ 'other/0': FAILED }))).toBe('arrived');
});

test('an earlier error counts only in a unit that the command was about', () => {
  const broken = fetchServices({ 'blog/0': FAILED, 'blog/1': {}, 'db/0': FAILED });
  expect(outlook(broken, broken)).toBe('stuck');
  expect(outlook(broken, broken, { units: ['blog/1'] })).toBe('arrived');
});

test('a forced upgrade waits for a unit in error to take the charm, and fails on a new error', () => {
  const old = fetchServices({ 'blog/0': { ...FAILED, charm: 'old' } });
  const upgraded = fetchServices({ 'blog/0': FAILED });
  expect(outlook(old, old, { isForced: true })).toBe('underway');
  expect(outlook(old, upgraded, { isForced: true })).toBe('arrived');
  expect(outlook(CALM, upgraded, { isForced: true })).toBe('stuck');
});

test('a removal waits for what must go, unless an error at the far end prevents that', () => {
  const leaving = fetchServices({ 'blog/0': { ...FAILED, removing: true } }, true);
  expect(outlook(leaving, leaving, { gone: ['blog'], isForced: true })).toBe('underway');
  expect(outlook(CALM, fetchServices({ 'db/0': {} }, true), { gone: ['blog'] })).toBe('underway');
  const blocked = fetchServices({ 'db/0': FAILED }, true);
  expect(outlook(blocked, blocked, { gone: ['blog'] })).toBe('stuck');
});

const troubled = (code: string) => ({ reason: code, trouble: { code } }) as Partial<UnitView>;

test('a charm that is blocked holds no command up, and its hooks are followed when it is related', () => {
  const blocked = fetchServices({ 'blog/0': troubled('blocked'), 'db/0': troubled('blocked') });
  expect(outlook(CALM, blocked)).toBe('arrived');
  expect(outlook(blocked, fetchServices({ 'db/0': BUSY }))).toBe('underway');
});

test('a unit that was down already holds up only its removal, and a silent host is waited out', () => {
  const down = fetchServices({ 'blog/0': troubled('instance-down') });
  expect(outlook(down, down)).toBe('arrived');
  expect(outlook(CALM, down)).toBe('stuck');
  expect(outlook(down, fetchServices({ 'blog/0': { ...troubled('instance-down'), removing: true } }))).toBe('stuck');
  expect(outlook(CALM, fetchServices({ 'blog/0': troubled('host-silent') }))).toBe('underway');
});
