import { newId } from './ids';

test('ids differ, and none reads as a number', () => {
  const ids = Array.from({ length: 3000 }, newId);
  expect(new Set(ids).size).toBe(ids.length);
  expect(ids.filter((id) => !/^[a-f][\da-f]{19}$/.test(id))).toEqual([]);
});
