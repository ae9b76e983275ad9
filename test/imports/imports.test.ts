// Imports of other platforms' machines, through the command line and plain HTTP. test/slow/imports.test.ts has more.
import { execFileSync } from 'node:child_process';
import { hash, randomBytes } from 'node:crypto';
import { mkdirSync, readFileSync, renameSync, statSync, symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Api } from '../support/api';
import { cliOf } from '../support/cli';
import { sharedCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { expectItself, expectNothingLeft, makeDomain, qemuImg, storedIn } from '../support/foreign';
import { drover } from '../support/program';
import { Throttle } from '../support/throttle';

const MIB = 2 ** 20;

const cluster = sharedCluster(['--hosts', '1']);
const { ok, fails } = cliOf(cluster);
const at = (name: string) => join(cluster.scratch, name);

afterEach(async () => {
  for (const { id, project } of (await cluster.api.get('/v1/volumes?allProjects=true')).items)
    await cluster.api.delete(`/v1/volumes/${id}?purge=true&project=${project}`);
  await expectNothingLeft(cluster);
});

function randomDisk(name: string, dataMiB: number, sizeMiB = dataMiB): string {
  writeFileSync(at(name), randomBytes(dataMiB * MIB));
  truncateSync(at(name), sizeMiB * MIB);
  return at(name);
}

async function expectVolumeHolds(raw: string) {
  const [volume] = await eventually(() => (expect(storedIn(cluster)).toHaveLength(1), storedIn(cluster)));
  expect(qemuImg('compare', '-f', 'raw', '-F', 'qcow2', raw, volume!)).toMatch(/identical/);
}

test('a libvirt domain boots with the disks beside it, its MACs and its UUID, and with no seed', async () => {
  const domain = await makeDomain(at('libvirt'));
  const plan = JSON.parse(await ok('instance import --pretend --json', domain.file));
  expect(plan).toMatchObject({ name: 'mail', uuid: domain.uuid, disks: [{ name: 'root' }, { sizeMiB: 8 }] });
  expect((await cluster.api.get('/v1/jobs')).items).toEqual([]);

  expect(JSON.parse(await ok('instance import --json', domain.file))).toMatchObject({
    ...{ name: 'mail', state: 'stopped', memoryMiB: 128, uuid: domain.uuid },
    notes: expect.arrayContaining(['NIC 2 was on "br7", and is now on the network default.']),
  });
  expect(await fails('instance import', domain.file)).toMatch(/already has an instance named "mail"/);
  await expectItself(cluster, domain);
  await eventually(() => expect(statSync(join(domain.folder, 'mail.qcow2')).nlink).toBe(1));
});

test('a file that a description names is not sent through a link that leaves its folder', async () => {
  const { folder, file } = await makeDomain(at('linked'));
  renameSync(join(folder, 'mail-data.img'), at('elsewhere.img'));
  expect(await fails('instance import', file)).toMatch(/mail-data.img/);
  symlinkSync(at('elsewhere.img'), join(folder, 'mail-data.img'));
  expect(await fails('instance import', file)).toMatch(/mail-data.img.* leads out of/);
  expect(await ok('instance import --pretend', file, join(folder, 'mail-data.img'))).toMatch(/^This would make mail/);
});

test('a descriptor brings along its extents, and no hidden file', async () => {
  qemuImg(
    'convert',
    '-f',
    'raw',
    '-O',
    'vmdk',
    '-o',
    'subformat=twoGbMaxExtentSparse',
    randomDisk('split.raw', 1, 3000),
    at('split.vmdk'),
  );
  expect(await cluster.cli('volume', 'import', at('split.vmdk'))).toMatchObject({
    status: 0,
    stderr: expect.stringMatching(/split-s002.vmdk/),
  });
  await expectVolumeHolds(at('split.raw'));

  mkdirSync(at('home/.ssh'), { recursive: true });
  writeFileSync(at('home/.ssh/key'), randomBytes(512));
  writeFileSync(at('home/x.vmdk'), '# Disk DescriptorFile\ncreateType="monolithicFlat"\nRW 1 FLAT ".ssh/key" 0\n');
  expect(await fails('volume import', at('home/x.vmdk'))).toMatch(/no such file beside it that is not hidden/);
});

test('an upload goes on after a lost connection and after its command was ended, and sends no zeros', async () => {
  const throttle = await Throttle.before(cluster.file.url);
  cluster.onRemove(() => throttle.close());
  const disk = randomDisk('cut.raw', 24, 512);
  const run = () =>
    drover(['volume', 'import', disk, '--upload', '--format', 'raw'], {
      DROVER_URL: throttle.url,
      DROVER_TOKEN: cluster.file.token,
    });
  const reaches = (bytes: number) =>
    eventually(() => expect(512 * statSync(join(storedIn(cluster)[0]!, '0')).blocks).toBeGreaterThanOrEqual(bytes));

  const first = run();
  await throttle.holdAfter(9 * MIB);
  await reaches(8 * MIB);
  throttle.cut();
  await throttle.holdAfter(9 * MIB);
  await reaches(15 * MIB);
  expect((await first.stop('SIGINT')).stderr).toMatch(/Run the same command to go on/);
  throttle.cut();
  const [{ id }] = (await cluster.api.get('/v1/jobs?state=running')).items;
  await eventually(async () =>
    expect((await cluster.api.get(`/v1/import-jobs/${id}`)).files[0].receivedBytes).toBeGreaterThan(14 * MIB),
  );

  const before = throttle.sentBytes;
  expect(await run().ended).toMatchObject({ status: 0, stderr: expect.stringMatching(/Going on with an upload/) });
  expect(throttle.sentBytes - before).toBeLessThan(11 * MIB);
  await expectVolumeHolds(disk);
});

test('a file that has changed since its upload was cut is sent anew', async () => {
  const throttle = await Throttle.before(cluster.file.url);
  cluster.onRemove(() => throttle.close());
  const args = ['volume', 'import', randomDisk('changed.raw', 12), '--upload', '--format', 'raw'];
  const first = drover(args, { DROVER_URL: throttle.url, DROVER_TOKEN: cluster.file.token });
  await throttle.holdAfter(6 * MIB);
  await first.stop('SIGKILL');
  throttle.cut();
  execFileSync('touch', ['-r', at('changed.raw'), at('then')]);
  execFileSync('touch', ['-r', at('then'), randomDisk('changed.raw', 12)]);
  expect(await cluster.cli(...args)).toMatchObject({ status: 0 });
  await expectVolumeHolds(at('changed.raw'));
});

describe('over plain HTTP', () => {
  const begin = (api: Api, bytes: Buffer, more: object = {}, sha256?: string) =>
    api.send('POST', '/v1/import-jobs', {
      volume: true,
      files: [{ name: 'd.raw', sizeBytes: bytes.length, sha256 }],
      ...more,
    });
  const ended = (id: string) => cluster.api.get(`/v1/jobs/${id}?wait=done`);

  test('a file is sent in parts, and must have its checksum', async () => {
    const bytes = readFileSync(randomDisk('parts.raw', 3));
    const { api } = cluster;
    const { id } = (await begin(api, bytes, { format: 'raw' }, hash('sha256', bytes))).body;
    const put = (job: string, offset: number, end?: number) =>
      api.send('PUT', `/v1/import-jobs/${job}/files/0?offset=${offset}`, bytes.subarray(offset, end));
    expect((await put(id, 0, 1000)).body.files).toEqual([{ name: 'd.raw', sizeBytes: 3 * MIB, receivedBytes: 1000 }]);
    expect(await put(id, 2000)).toMatchObject({
      status: 409,
      body: { detail: expect.stringMatching(/has 1000 bytes/) },
    });
    expect((await api.send('PUT', `/v1/import-jobs/${id}/files/1`, bytes)).status).toBe(404);
    await put(id, 1000);
    expect(await ended(id)).toMatchObject({ state: 'done', subject: 'd' });
    await expectVolumeHolds(at('parts.raw'));

    const wrong = (await begin(api, bytes, { name: 'wrong', format: 'raw' }, '0'.repeat(64))).body.id;
    await put(wrong, 0);
    expect(await ended(wrong)).toMatchObject({
      state: 'failed',
      reason: expect.stringMatching(/d.raw has the SHA-256/),
    });
  });

  test('an upload that is cancelled, or abandoned, leaves nothing', async () => {
    const { api } = cluster;
    const bytes = randomBytes(MIB);
    const [cancelled, abandoned] = [
      (await begin(api, bytes, { name: 'a' })).body.id,
      (await begin(api, bytes, { name: 'b' })).body.id,
    ];
    for (const id of [cancelled, abandoned])
      await api.ok('PUT', `/v1/import-jobs/${id}/files/0`, bytes.subarray(0, 5000));
    await api.post(`/v1/jobs/${cancelled}/cancel`);
    expect(await ended(cancelled)).toMatchObject({ state: 'cancelled' });
    expect((await api.send('PUT', `/v1/import-jobs/${cancelled}/files/0`, bytes)).status).toBe(409);
    await api.patch('/v1/settings', { uploadTimeoutMs: 100 });
    expect(await ended(abandoned)).toMatchObject({
      state: 'failed',
      reason: 'its upload was abandoned, and has expired',
    });
    await api.patch('/v1/settings', { uploadTimeoutMs: 86_400_000 });
  });

  test("a member imports within its quota, reaches no other project's import, and cannot name a host's file", async () => {
    const { api } = cluster;
    await api.post('/v1/projects', { name: 'shop', quota: { diskMiB: 64 } });
    await api.post('/v1/users', { name: 'ann' });
    const { token } = await api.post('/v1/tokens', { user: 'ann', role: 'member', project: 'shop' });
    const member = new Api(api.url, token);
    const theirs = (await begin(api, Buffer.alloc(10))).body.id;
    expect((await member.send('GET', `/v1/import-jobs/${theirs}`)).status).toBe(404);
    expect((await member.send('PUT', `/v1/import-jobs/${theirs}/files/0`, Buffer.alloc(10))).status).toBe(404);
    const link = { files: [{ path: at('any'), proof: '0'.repeat(64) }] };
    expect((await member.send('POST', `/v1/import-jobs/${theirs}/link`, link)).status).toBe(403);
    await api.post(`/v1/jobs/${theirs}/cancel`);

    const run = (file: string) =>
      drover(['volume', 'import', file], { DROVER_URL: api.url, DROVER_TOKEN: token }).ended;
    for (const [name, size] of [
      ['large.vdi', '1G'],
      ['small.vdi', '60M'],
    ])
      qemuImg('create', '-f', 'vdi', at(name!), size!);
    expect(await run(at('large.vdi'))).toMatchObject({ status: 1, stderr: expect.stringMatching(/quota/) });
    expect(await run(at('small.vdi'))).toMatchObject({ status: 0 });
  });
});

test('a disk that is damaged fails with its own name, and leaves nothing', async () => {
  mkdirSync(at('bad'));
  qemuImg(
    'convert',
    '-O',
    'vmdk',
    '-o',
    'subformat=streamOptimized',
    '-f',
    'raw',
    randomDisk('bad/in.raw', 2),
    at('bad/torn.vmdk'),
  );
  const bytes = readFileSync(at('bad/torn.vmdk'));
  writeFileSync(at('bad/torn.vmdk'), bytes.fill(0xff, MIB, MIB + 200_000));
  const message = await fails('instance import', at('bad/torn.vmdk'));
  expect(message).toMatch(/torn.vmdk/);
  expect(message).not.toMatch(/\.upload/);
});
