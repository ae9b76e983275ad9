// Imports that boot on other hardware, that outlive their gateway and their agent, and that go to Ceph.
import { randomBytes } from 'node:crypto';
import { statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Ceph } from '../support/ceph';
import { cliOf } from '../support/cli';
import { sharedCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import {
  expectItself,
  expectNothingLeft,
  makeDomain,
  makeOva,
  makeProxmox,
  qemuImg,
  storedIn,
} from '../support/foreign';
import { RealHost } from '../support/guests';
import { drover } from '../support/program';
import { Throttle } from '../support/throttle';

const MIB = 2 ** 20;

const cluster = sharedCluster();
const { ok } = cliOf(cluster);
const at = (name: string) => join(cluster.scratch, name);
let host: RealHost;

beforeAll(async () => void (host = await RealHost.join(cluster, 'one')));
afterEach(() => expectNothingLeft(cluster));

test("VMware's OVA boots from SATA, with an e1000e", async () => {
  const ova = await makeOva(at('vmware'));
  const made = JSON.parse(await ok('instance import --upload --json', ova.file));
  expect(made).toMatchObject({ state: 'stopped', diskBus: 'sata', nicModel: 'e1000e', memoryMiB: 256 });
  await expectItself(cluster, ova);
}, 300_000);

test("Proxmox's VM boots by UEFI from SCSI, in the shared pool", async () => {
  const vm = await makeProxmox(at('proxmox'));
  const made = JSON.parse(await ok('instance import --upload --pool shared --json', vm.file));
  expect(made).toMatchObject({ state: 'stopped', firmware: 'uefi', diskBus: 'scsi', storage: 'shared' });
  await expectItself(cluster, vm);
}, 300_000);

test('one command outlives its agent and its gateway in the upload, and its agent in the conversion', async () => {
  const throttle = await Throttle.before(cluster.file.url);
  cluster.onRemove(() => throttle.close());
  const [raw, packed] = [at('long.raw'), at('long.qcow2')];
  writeFileSync(raw, randomBytes(192 * MIB).toString('hex'));
  qemuImg('convert', '-c', '-f', 'raw', '-O', 'qcow2', raw, packed);
  const importing = drover(['volume', 'import', packed, '--upload'], {
    DROVER_URL: throttle.url,
    DROVER_TOKEN: cluster.file.token,
  });
  await throttle.holdAfter(100 * MIB);
  const [{ id }] = (await cluster.api.get('/v1/jobs?state=running')).items;
  await eventually(async () =>
    expect((await cluster.api.get(`/v1/import-jobs/${id}`)).files[0].receivedBytes).toBeGreaterThan(0),
  );
  await host.agent.stop('SIGKILL');
  const held = throttle.holdAfter(80 * MIB);
  throttle.cut();
  await host.start();
  await held;
  await cluster.up.stop('SIGKILL');
  throttle.cut();
  await cluster.start();
  await eventually(() => expect(storedIn(cluster).filter((path) => path.endsWith('.qcow2'))).toHaveLength(1));
  await host.agent.stop('SIGKILL');
  expect(await cluster.api.get(`/v1/jobs/${id}`)).toMatchObject({ state: 'running' });
  await host.start();

  expect(await importing.ended).toMatchObject({ status: 0 });
  expect(throttle.sentBytes).toBeLessThan(statSync(packed).size + 150 * MIB);
  const [volume] = await eventually(() => (expect(storedIn(cluster)).toHaveLength(1), storedIn(cluster)));
  expect(qemuImg('compare', '-f', 'raw', '-F', 'qcow2', raw, volume!)).toMatch(/identical/);
  await ok('volume destroy long --purge --yes');
}, 300_000);

test('a libvirt domain boots from Ceph', async () => {
  const ceph = await Ceph.start();
  cluster.onRemove(() => ceph.stop());
  const { pool, conf, user } = ceph.order();
  await cluster.api.post('/v1/pools', { name: 'fast', kind: 'rbd', options: { pool, conf, user } });
  const domain = await makeDomain(at('libvirt'));
  await eventually(() => ok('instance import --pool fast --pretend', domain.file));
  expect(JSON.parse(await ok('instance import --upload --pool fast --json', domain.file))).toMatchObject({
    storage: 'fast',
  });
  await expectItself(cluster, domain);
}, 300_000);
