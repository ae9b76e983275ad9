import { Ranch, specOf } from './groups.testing';

test('the last new member of a surge is not surplus while it has yet to become healthy', () => {
  const ranch = new Ranch();
  ranch.apply(specOf('1', { size: 1 }));
  ranch.apply(specOf('2', { size: 1, acts: 'slow', update: { maxSurge: 1 } }));
  expect(ranch.names).toEqual(['web-1', 'web-2']);
});
