import type { Command } from '#libs/domain';
import { World } from '#libs/domain/world.testing';
import { decideBatch, type PastAnswer, type Submission } from '..';

let world: World;

beforeEach(() => {
  world = new World('h1');
});

const batch = (submissions: Submission[], pastAnswers = new Map<string, PastAnswer>()) =>
  decideBatch(world.cluster, submissions, { ...world.context, pastAnswers });

const submit = (command: Command, key?: string): Submission => ({
  command,
  actor: 'admin',
  retry: key === undefined ? undefined : { key, hash: JSON.stringify(command) },
});

const create = (name: string, key?: string, more = {}) =>
  submit({ type: 'CreateInstances', project: 'default', request: { name, driver: 'sim', ...more } }, key);

/** What a later manager reads back from the log. */
const receiptsOf = ({ events }: ReturnType<typeof batch>) =>
  new Map(
    events.flatMap(({ position, command: { key, hash, subjects } }) =>
      key ? [[key, { hash: hash!, position, subjects: subjects! }] as const] : [],
    ),
  );

test('of twenty creates of one name in a batch, exactly one succeeds', () => {
  const { events, replies } = batch(Array(20).fill(create('web')));
  expect(replies).toMatchObject([{ outcome: 'done' }, ...Array(19).fill({ refusal: { code: 'name-taken' } })]);
  expect(events).toHaveLength(1);
});

test('a retry gets the first answer and appends nothing, in the same batch or a later one', () => {
  const keyed = create('web', 'k', { count: 2 });
  const first = batch([keyed, create('db'), keyed]);
  const repeated = { ...first.replies[0], repeated: true };
  expect(first.replies[0]).toMatchObject({ subjects: first.events.slice(0, 2).map(({ stream }) => stream) });
  expect(first.replies[2]).toEqual(repeated);
  expect(first.events).toHaveLength(3);
  expect(batch([keyed], receiptsOf(first))).toEqual({ events: [], replies: [repeated] });
});

test('the same key with another request is a conflict', () => {
  const conflict = { refusal: { code: 'conflict', field: 'Idempotency-Key' } };
  const first = batch([create('web', 'k'), create('db', 'k')]);
  expect(first.replies[1]).toMatchObject(conflict);
  expect(batch([create('db', 'k')], receiptsOf(first))).toMatchObject({ events: [], replies: [conflict] });
});

test('a keyed command that changes nothing is noted, so that its late retry changes nothing either', () => {
  const uncordon = { type: 'UncordonHost', host: 'h1' } as const;
  const first = batch([submit(uncordon), submit(uncordon, 'k'), submit({ type: 'CordonHost', host: 'h1' })]);
  expect(first.events.map(({ type }) => type)).toEqual(['command.noted', 'host.cordoned']);
  batch([submit(uncordon, 'k')], receiptsOf(first));
  expect(world.host('h1').cordoned).toBe(true);
});

test('a refusal does not use up its key', () => {
  const stop = submit({ type: 'StopInstance', project: 'default', instance: 'web' }, 'k');
  expect(batch([stop, create('web'), stop]).replies.map(({ outcome }) => outcome)).toEqual(['refused', 'done', 'done']);
});

const invalid = (field: string) => ({ outcome: 'refused', refusal: { code: 'invalid', field } });

test.each<[string, Submission, object]>([
  ['a NUL', create('odd', undefined, { userData: 'a\0' }), invalid('request.userData')],
  ['half a surrogate pair', create('odd', undefined, { hints: { '\ud800': 1 } }), invalid('request.hints.\ufffd')],
  ['an odd key', create('odd', 'k\0'), invalid('Idempotency-Key')],
  ['an odd actor', { ...create('odd'), actor: '\udc00' }, invalid('actor')],
  ['a decider that throws', submit({ type: 'CreateInstances' } as Command, 'k'), { outcome: 'crashed' }],
  ['an unknown command', submit({ type: 'Teleport' } as unknown as Command), { outcome: 'crashed' }],
])('%s costs the rest of its batch nothing', (_what, odd, reply) => {
  const { events, replies } = batch([create('web'), odd, create('db')]);
  expect(replies).toMatchObject([{ outcome: 'done' }, reply, { outcome: 'done' }]);
  expect(events).toMatchObject([{ data: { name: 'web' } }, { data: { name: 'db' } }]);
});
