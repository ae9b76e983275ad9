import { Feed } from './feed';

const version = (id: string, position: number) => ({ id, position });

test('what an entity was just before a recent change is known without Postgres', () => {
  const feed = new Feed(undefined as any, 10);
  const change = (id: string, from: number, to: number): any => ({
    kind: 'instance',
    before: version(id, from),
    after: version(id, to),
  });
  feed.push([{}, {}] as any, [change('a', 4, 11), change('b', 7, 12)]);
  feed.push([{}] as any, [change('a', 11, 13)]);
  const at = (position: number) =>
    Array.from(feed.supersededSince('instance', position).values(), (entity) => entity.position);
  expect([5, 10, 11, 12, 13].map(at)).toEqual([[4], [4, 7], [7, 11], [11], []]);
  expect(feed.supersededSince('host', 10).size).toBe(0);
});
