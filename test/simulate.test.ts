import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { drover, ROOT } from './support/program';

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
