import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { isAlive, parseStat } from '#libs/runtime';
import { until } from '../drivers/qemu/hosts.testing';
import { spawnHeld } from './process';

const stat = (state: string, threads: number): string =>
  `7 (a) Z (b) ${state} 1 7 7 0 -1 0 0 0 0 0 0 0 0 0 20 0 ${threads} 0 4242 0 0`;

test.each([
  ['sleeping', 'S', 1, false],
  ['a zombie', 'Z', 1, true],
  ['a zombie with threads that still run', 'Z', 3, false],
])('a process that is %s', (_, state, threads, ended) => {
  expect(parseStat(stat(state, threads))).toEqual({ startTicks: '4242', ended });
});

test.each([
  ['release', true],
  ['cancel', false],
] as const)('after %s, that a held program has run is %s', async (step, ran) => {
  const folder = mkdtempSync(join(tmpdir(), 'drover-process-'));
  const held = await spawnHeld({ program: 'touch', args: ['ran'] }, folder, join(folder, 'output'));
  expect(isAlive(held.id)).toBe(true);
  held[step]();
  await until('its end', () => !isAlive(held.id));
  expect(existsSync(join(folder, 'ran'))).toBe(ran);
  rmSync(folder, { recursive: true });
});
