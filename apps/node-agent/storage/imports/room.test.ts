import { tmpdir } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { whileRoomLasts } from './room';

test('work goes on while its pool has room, and is stopped once that has not', async () => {
  const { signal } = new AbortController();
  expect(await whileRoomLasts(tmpdir(), signal, (until) => sleep(150, 'done', { signal: until }), 1)).toBe('done');
  const endless = whileRoomLasts(tmpdir(), signal, (until) => sleep(60_000, 'done', { signal: until }), Infinity);
  await expect(endless).rejects.toThrow('The pool has no space left');
});
