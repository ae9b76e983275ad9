// One short history. test/slow/backup-history.test.ts plays long ones, and on Ceph too.
import { sharedCluster } from '../support/cluster';
import { playHistory, prepare, seedsOr } from './history.testing';
import type { Setting } from './history-world.testing';

const cluster = sharedCluster(['--hosts', '2']);
let setting: Setting;

beforeAll(async () => void (setting = await prepare(cluster, ['local', 'shared'])));

test.each(seedsOr(1))('every backup equals its disks at its instant, in the history of seed %i', async (seed) => {
  const { incremental } = await playHistory(setting, seed, 7);
  expect(incremental).toBeGreaterThan(0);
});
