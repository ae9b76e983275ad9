import { SharedLimit } from './shared-limit';

test('each caller has a share, all share a total, and an admin is held to its share alone', () => {
  const allowance = new SharedLimit({ what: 'things', each: 2, all: 3 });
  const take = (key: string, amount: number) => allowance.take({ key, isAdmin: key === 'admin' }, amount);
  const release = take('a', 2);
  expect(() => take('a', 1)).toThrow('one caller may have 2 things');
  expect(() => take('b', 2)).toThrow('this gateway takes 3 things');
  const handBackAdmins = take('admin', 2);
  expect(() => take('admin', 1)).toThrow('one caller');
  release();
  handBackAdmins();
  take('b', 2);
  take('a', 1);
  expect(() => take('c', 1)).toThrow('this gateway');
});
