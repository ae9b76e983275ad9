// The verbs of an operator's daily work, against a whole cluster.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { cliOf } from '../support/cli';
import { sharedCluster } from '../support/cluster';
import { DROVER, Program } from '../support/program';
import { SmallAgent } from '../support/small-agent';

const cluster = sharedCluster(['--sim-hosts', '2', '--hosts', '1']);

const { cli, ok, fails } = cliOf(cluster);

const json = async (line: string, ...more: string[]) => JSON.parse(await ok(`--json ${line}`, ...more));

test('pause, migration and suspend each wait for their result, and a wrong state gets the way on', async () => {
  const { host } = await json('vm create web --driver sim');
  expect(await json('vm pause web')).toMatchObject({ state: 'paused' });
  expect(await fails('vm migrate web')).toContain('drover instance unpause web');
  expect(await json('vm unpause web')).toMatchObject({ state: 'running' });
  const other = host === 'sim-1' ? 'sim-2' : 'sim-1';
  expect(await ok('vm migrate web')).toBe(`web is running on ${other} (simulated)\n`);
  expect(await fails('vm migrate web --to', other)).toContain(`already on ${other}`);
  expect(await json('vm suspend web')).toMatchObject({ state: 'suspended', host: null });
  expect(await fails('vm start web')).toContain('drover instance resume web');
  expect(await json('vm resume web')).toMatchObject({ state: 'running' });
  await ok('vm set web --label tier=web --no-wait');
  await ok('vm destroy web');
});

test('a pause, suspend or migration that ends where it began fails with the reason', async () => {
  const profile = { drivers: ['qemu'], features: ['migration', 'suspend', 'pause'] };
  await SmallAgent.join(cluster, 'deaf', profile, { cpuPool: 'small' });
  const target = await SmallAgent.join(cluster, 'faulty', profile, { cpuPool: 'small' });
  await ok('vm create stuck --image tiny --host deaf');
  await ok('settings set pauseTimeoutMs=300 storageTimeoutMs=300');
  expect(await fails('vm pause stuck')).toMatch(/error: stuck is still running on deaf: .*pause/);
  expect(await fails('vm suspend stuck')).toMatch(/error: stuck is still running on deaf: .*suspend/);
  await ok('settings set pauseTimeoutMs=30s storageTimeoutMs=10m');

  target.onStart = { state: 'failed', reason: 'no such accelerator' };
  expect(await fails('vm migrate stuck --to faulty')).toMatch(/stuck is still running on deaf: .*no such accelerator/);
  target.onStart = { state: 'starting' };
  expect(await fails('vm migrate stuck --to faulty --timeout 0.2')).toMatch(
    /time is up, and stuck is migrating.*cancel-migration/s,
  );
  expect(await ok('vm cancel-migration stuck')).toMatch(/^stuck is running on deaf: .*cancelled/);
  await ok('vm destroy stuck');
  for (const name of ['deaf', 'faulty']) await ok('host remove --force', name);
});

test('a drain names what cannot move, and with --stop ends drained', async () => {
  await ok('vm create herd --driver sim --count 4');
  await ok('vm create rooted --driver sim --host sim-1');
  expect(await fails('host drain sim-1')).toMatch(/cannot move:\n {2}rooted: .*pinned/);
  expect(await ok('host show sim-1')).toMatch(/drain blocked.*Cannot move +rooted: /s);
  expect(await cli('host drain sim-1 --stop')).toMatchObject({
    status: 0,
    stdout: 'sim-1 is drained: 2 moved, 1 stopped\n',
    stderr: expect.stringMatching(/^rooted is stopped/m),
  });
  expect((await json('vm ls --host sim-2 --state running')).items).toHaveLength(4);
  await ok('host uncordon sim-1');
});

test('a pattern and labels pick instances, and destroying them needs --yes', async () => {
  await ok('vm create app --driver sim --count 2 -l tier=web');
  await ok('vm create app-db --driver sim');
  const stopped = [
    { name: 'app-1', state: 'stopped' },
    { name: 'app-2', state: 'stopped' },
  ];
  expect((await json('vm stop app-* -l tier=web')).items).toMatchObject(stopped);
  expect((await json('vm start -l tier=web')).items).toMatchObject([{ state: 'running' }, { state: 'running' }]);
  const unconfirmed = await cli('vm destroy APP-?');
  expect(unconfirmed).toMatchObject({ status: 2, stderr: expect.stringMatching(/app-1.*app-2.*--yes.* 2 now/s) });
  expect(await ok('vm destroy APP-? --yes')).toMatch(/^app-1 is destroyed.*\napp-2 is destroyed.*\n$/);
  expect(await json('vm show app-db')).toMatchObject({ state: 'running' });
});

test('networks, NICs, disks and keys are set by flags, and shown', async () => {
  const lan = await json(
    'network create lan --bridge br9 --cidr 10.1.0.0/24 --gateway 10.1.0.1 --dns 10.1.0.2,10.1.0.3',
  );
  expect(lan).toMatchObject({ kind: 'bridge', gateway: '10.1.0.1', dns: ['10.1.0.2', '10.1.0.3'] });
  expect(await json('network set lan --gateway= --dns=')).toMatchObject({ gateway: null, dns: [] });

  const key = join(cluster.scratch, 'key');
  execFileSync('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-C', 'me@lab', '-f', key]);
  const create = 'vm create full --driver sim --no-wait --firmware uefi --manual --disk-size 2G --disk data=1G';
  expect(await fails(`${create} --ssh-key`, key)).toContain('private key');
  await ok(`${create} --nic default --nic lan,address=10.1.0.9 --ssh-key`, `${key}.pub`);
  await ok('vm stop full');
  const shown = await ok('vm set full --disk logs=512M');
  expect(shown).toMatch(/NICs +\S+ on default.*\n +\S+ on lan, at 10.1.0.9\n/);
  expect(shown).toMatch(/uefi.*root 2 GiB, data 1 GiB, logs 512 MiB.*ssh-ed25519 \S+ me@lab.*manual/s);
  expect(await fails('network delete lan')).toContain('a NIC');
  await ok('vm destroy full');
  expect(await ok('network delete lan')).toBe('lan is deleted\n');
});

test('snapshots are taken, listed, reverted to and deleted', async () => {
  await ok('vm create kept --driver sim');
  await ok('snapshot create kept one');
  expect(await ok('vm snapshot ls kept')).toMatch(/\none +root /);
  expect(await fails('snapshot revert kept one')).toContain('drover instance stop kept');
  await ok('vm stop kept');
  expect(await ok('snapshot revert kept one')).toBe('kept is reverted to one\n');
  await ok('snapshot rm kept one');
  expect(await json('snapshot ls kept')).toMatchObject({ items: [] });
});

test('an image is uploaded or fetched under its checksum, then copied, described and deleted', async () => {
  const [file, disk] = [join(cluster.scratch, 'disk.img'), Buffer.alloc(1 << 20, 7)];
  writeFileSync(file, disk);
  const checksum = createHash('sha256').update(disk).digest('hex');
  expect(await fails(`image upload flat --format raw --checksum ${'0'.repeat(64)}`, file)).toContain(
    'fails its checksum',
  );
  expect(await ok(`image upload flat --format raw --checksum ${checksum}`, file)).toContain('qcow2, from raw');

  const server = createServer((_request, response) => response.end(readFileSync(file))).listen(0, '127.0.0.1');
  cluster.onRemove(() => server.close());
  await once(server, 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/disk.img`;
  expect(await json(`image import far ${url} --format raw --checksum ${checksum}`)).toMatchObject({ virtualMiB: 1 });
  await ok('image copy far near');
  await ok('image set near --description', 'A copy');
  await ok('image delete far');
  expect(await ok('image ls')).toMatch(/\nflat .*\nnear .*A copy\n$/);
});

test('what is typed at the console of a real guest is in its export', async () => {
  await ok('vm create real --image tiny --memory 128M --host local-1');
  await ok('vm exec real --timeout 150 -- true');
  expect(await json('vm monitor real query-status')).toMatchObject({ return: { running: true } });
  // The pipe stays open until the answer has come, however slow the guest is.
  const typing = `printf '\\necho $((6*7)) >/note; echo wrote $(cat /note)\\n'; until [ -e seen ]; do sleep 0.1; done`;
  const line = `(${typing}) | ${DROVER} vm console real --linger 0 --dir ${cluster.dir}`;
  const attached = new Program(['sh', '-c', line], { cwd: cluster.scratch });
  await attached.prints(/wrote 42/).finally(() => writeFileSync(join(cluster.scratch, 'seen'), ''));
  expect(await attached.ended).toMatchObject({ status: 0 });

  const file = join(cluster.scratch, 'real.tar');
  expect(await fails('vm export real', file)).toContain('drover instance stop real');
  await ok('vm stop real');
  await ok('vm export real', file);
  expect(await json('image create golden --from real')).toMatchObject({ name: 'golden' });
  await ok('vm destroy real');
  expect(await json('vm import --name twin', file)).toMatchObject({ name: 'twin', state: 'stopped' });
  await ok('vm start twin');
  expect(await ok('vm exec twin --timeout 150 -- cat /note')).toBe('42\n');
});
