import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { promisify } from 'node:util';
import { drover, ROOT } from '../support/program';

const DAY = resolve(ROOT, process.env.DROVER_SHARED || '../shared', 'data', 'azure-2017-day.csv');

if (!existsSync(DAY))
  process.stderr.write(`The real day is skipped: there is no ${DAY}. DROVER_SHARED says where to look.\n`);

(existsSync(DAY) ? test : test.skip)('a real day of arrivals gives its known answers', async () => {
  const flags = '--hosts 600 --cores 64 --memory 256G --placement pack --until 86400 --json'.split(' ');
  const result = JSON.parse((await drover(['simulate', '--trace', DAY, ...flags]).ended).stdout);
  expect(result).toMatchObject({
    instances: 74_576,
    unplaced: 0,
    peakInstances: 12_821,
    coreSeconds: 2_204_570_700,
    memoryMiBSeconds: 7_483_731_225_600,
  });
  expect(result.peakHosts).toBeGreaterThanOrEqual(534);
  expect(result.peakHosts).toBeLessThanOrEqual(552);
});

test('a trace that is not there gets one line', async () => {
  expect(await drover(['simulate', '--trace', 'nothing.csv']).ended).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/^[^\n]*nothing.csv: there is no such file\n$/),
  });
});

/** The built program, since Jest's sandbox makes a seed about twice as slow. */
const soak = (...args: string[]) =>
  promisify(execFile)(process.execPath, [resolve(ROOT, 'dist/test/bench/soak.js'), ...args]).catch((error) => error);

test('300 seeds break no promise, and between them reach every step of a move and every kind of fence', async () => {
  const lines = (await soak('300')).stdout.trim().split('\n');
  const { seeds, failed, fences, unreached } = JSON.parse(lines.pop());
  expect({ seeds, failed, lines }).toEqual({ seeds: 300, failed: 0, lines: [] });
  expect(Object.keys(fences).sort()).toEqual(['lease', 'operator', 'power-off', 'surrender']);
  // Few seeds free a group and then commit it again, which is what enlists an instance. Fewer still stall one.
  const rare = JSON.parse((await soak('1', '--from', '1220')).stdout);
  expect(
    unreached
      .filter((type: string) => rare.unreached.includes(type))
      .join(' ')
      .replace(/instance\.|host\./g, ''),
  ).toBe(
    'group.recovered changed invited joined removed addressed captured connected converted monitored polled rebooted ' +
      'rehomed scheduled service.constrained store.deleted store.key-fetched unit.debugged unit.debugging',
  );
});

test('workers share the seeds of a soak, and give what one gives', async () => {
  const [alone, shared] = await Promise.all(['1', '2'].map((n) => soak('3', '--from', '5', '--workers', n)));
  expect(JSON.parse(shared.stdout)).toEqual({ ...JSON.parse(alone.stdout), seeds: 3, seconds: expect.any(Number) });
  expect(await soak('--workers', '0')).toMatchObject({ code: 1, stderr: expect.stringMatching(/^Usage/) });
});
