// One real guest that is changed while it runs. Each test starts where the last one ended.
// test/slow/live-history.test.ts plays random histories.
import { cliOf } from '../support/cli';
import { sharedCluster } from '../support/cluster';
import { Lan } from '../support/lan';
import { LiveHistory } from './live-history.testing';

const cluster = sharedCluster(['--hosts', '0']);
let lan: Lan;
let history: LiveHistory;

beforeAll(async () => {
  lan = new Lan(cluster);
  await lan.start();
  history = new LiveHistory(cluster, lan, 'web');
  await history.create({ forwards: [{ guestPort: 80 }] });
});

const forwards = async () => (await cluster.api.get('/v1/instances/web')).forwards;

test('a guest takes cores, memory and NICs on both kinds of network, and brings them online', async () => {
  await history.change({ cores: 2, memoryMiB: 256, addNics: [{ network: 'lan' }, {}] });
  await history.check();
});

test('a NIC goes from the middle, and the others and the forwards stay as they were', async () => {
  const before = await forwards();
  await history.change({ removeNics: ['lan'] });
  await history.check();
  expect(await forwards()).toEqual(before);
});

test('it migrates and resumes as it is, with a change under way and another pending', async () => {
  await history.change({ cores: 1, addNics: [{ network: 'lan' }] });
  await history.migrate();
  await history.suspend({ memoryMiB: 384 });
  await history.check();
});

test('the command line waits for what is live, and says what is pending', async () => {
  const { ok, fails } = cliOf(cluster);
  const shown = await ok('instance set web --forward 18080:80');
  expect(shown).toMatch(/Pending:? +cores from 2 to 1: it is applied at the next boot/);
  expect(shown).toMatch(/80\/tcp at http:\/\/192\.168\.9\.\d:18080/);
  expect(await ok('instance why web')).toContain('Pending: cores from 2 to 1');
  expect(await fails('instance set web --memory 900G')).toMatch(/too little memory \(needs 921216 MiB, has \d+/);
  expect(await ok('instance set web --cores 2')).not.toContain('Pending');
  await history.destroy();
});
