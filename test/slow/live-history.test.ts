import { seedsOr } from '../backups/history.testing';
import { LiveHistory, playRandomly } from '../instances/live-history.testing';
import { sharedCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { sh } from '../support/guests';
import { Lan } from '../support/lan';

const cluster = sharedCluster(['--hosts', '0']);
let lan: Lan;
let history: LiveHistory;

beforeAll(async () => {
  lan = new Lan(cluster);
  await lan.start();
});

afterEach(() => history.destroy());

test.each(seedsOr(1, 2))(
  'a guest is what the model says after each change and move, in the history of seed %i',
  (seed) => playRandomly((history = new LiveHistory(cluster, lan, `seed-${seed}`)), seed, 16),
  900_000,
);

test('a NIC that the guest does not let go of stays, with its address, until it is asked for again', async () => {
  history = new LiveHistory(cluster, lan, 'stubborn');
  const path = '/v1/instances/stubborn';
  await history.create({ nics: [{}, { network: 'lan' }] });
  const { address } = history.wanted.nics[1]!;
  // QEMU tells of PCI devices that come and go through this event of ACPI.
  const listen = (word: string) => sh(cluster, 'stubborn', `echo ${word} >/sys/firmware/acpi/interrupts/gpe01`);
  await listen('disable');
  await history.change({ removeNics: ['lan'] });
  const reason = expect.stringContaining('did not let go');
  await cluster.api.shows(path, { pendingChanges: [{ field: 'nics', reasonCode: 'change-failed', reason }] });
  const rival = { name: 'rival', driver: 'sim', nics: [{ network: 'lan', address }] };
  expect((await cluster.api.send('POST', '/v1/instances', rival)).body.code).toBe('in-use');

  await listen('enable');
  await history.migrate();
  await history.change({ removeNics: [] });
  await eventually(() => history.check());
});

test('each of several user networks still leases its own address after a migration', async () => {
  history = new LiveHistory(cluster, lan, 'leases');
  await history.create({ nics: [{}, {}, {}] });
  await history.change({ removeNics: [history.wanted.nics[1]!.mac], addNics: [{}] });
  await history.check();
  await history.migrate();
  await history.rebootInside();
  await history.check();
});

test.each([
  ['e1000e and SATA', { nicModel: 'e1000e', diskBus: 'sata', memoryMiB: 256 }, 2],
  ['UEFI', { firmware: 'uefi', memoryMiB: 512 }, 2],
  ['Secure Boot', { secureBoot: true, memoryMiB: 512 }, 1],
])('a guest with %s grows, and migrates', async (_, request, cores) => {
  history = new LiveHistory(cluster, lan, 'other', 130);
  await history.create(request);
  await history.change({ cores, memoryMiB: request.memoryMiB + 256, addNics: [{ network: 'lan' }] });
  await history.check();
  await history.migrate();
  await history.change({ removeNics: ['default'] });
  await history.check();
});
