// Long histories of a guest and its backups, on each kind of pool.
import { playHistory, prepare, seedsOr } from '../backups/history.testing';
import type { Setting } from '../backups/history-world.testing';
import { Ceph } from '../support/ceph';
import { sharedCluster } from '../support/cluster';

const STEPS = 40;
const CEPH_OBJECT_MIB = 4;
const LIMIT_MS = 1_200_000;

const cluster = sharedCluster(['--hosts', '2']);
let setting: Setting;

beforeAll(async () => void (setting = await prepare(cluster, [])));

async function play(seed: number, pools: readonly string[], grainMiB = 1): Promise<void> {
  const tally = await playHistory({ ...setting, pools, grainMiB }, seed, STEPS);
  process.stderr.write(`seed ${seed} in ${pools[0]}: ${STEPS} steps, ${JSON.stringify(tally)}\n`);
  expect(tally.incremental).toBeGreaterThan(0);
  expect(tally.overwritten).toBeGreaterThan(0);
}

describe('in folders', () => {
  test.each(seedsOr(2, 3))('seed %i, from a local pool', (seed) => play(seed, ['local', 'shared']), LIMIT_MS);
  test.each(seedsOr(4))('seed %i, from a shared pool', (seed) => play(seed, ['shared', 'local']), LIMIT_MS);
});

describe('on Ceph', () => {
  let ceph: Ceph;

  beforeAll(async () => {
    ceph = await Ceph.start();
    await cluster.api.post('/v1/pools', { name: 'fast', kind: 'rbd', options: { pool: 'vms', conf: ceph.conf } });
    await cluster.api.shows('/v1/pools/fast', { byHost: [{ fault: null }, { fault: null }] });
  });

  afterAll(() => ceph?.stop());

  test.each(seedsOr(5))('seed %i', (seed) => play(seed, ['fast', 'local'], CEPH_OBJECT_MIB), LIMIT_MS);
});
