import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { sharedCluster } from '../support/cluster';
import { drover } from '../support/program';

const cluster = sharedCluster();

const oneLine = (words: string) => ({ status: 1, stderr: expect.stringMatching(`^[^\n]*${words}[^\n]*\n$`) });

const up = (dir: string, listen = '127.0.0.1:0') =>
  drover(['up', '--dir', dir, '--listen', listen, '--hosts', '0']).ended;

test('a second `up` on a folder in use is refused, and does the cluster no harm', async () => {
  expect(await up(cluster.dir)).toMatchObject(oneLine(`in use by process ${cluster.up.child.pid}`));
  expect(existsSync(join(cluster.dir, 'cluster.json'))).toBe(true);
  await cluster.api.get('/readyz');
});

test('a busy port gets one line, and leaves no server running', async () => {
  const dir = join(cluster.scratch, 'busy');
  const { host } = new URL(cluster.file.url);
  expect(await up(dir, host)).toMatchObject(oneLine(`${host}: the port is in use`));
  expect(existsSync(join(dir, 'postgres', 'data'))).toBe(true);
  expect(existsSync(join(dir, 'postgres', 'data', 'postmaster.pid'))).toBe(false);
});

test('a folder that cannot be made gets one line', async () => {
  const file = join(cluster.scratch, 'file');
  writeFileSync(file, '');
  expect(await up(join(file, 'cluster'))).toMatchObject(oneLine('Cannot use the folder'));
});

test('an agent with no token, or a bad one, gets one line', async () => {
  const agent = (...flags: string[]) => drover(['agent', '--dir', join(cluster.scratch, 'agent'), ...flags]).ended;
  expect(await agent()).toMatchObject(oneLine('Pass --join'));
  expect(await agent('--join', 'nonsense')).toMatchObject(oneLine('not a join token'));
  const { joinToken } = await cluster.api.post('/v1/hosts', { name: 'h1' });
  await cluster.api.post('/v1/hosts/h1/join-token');
  expect(await agent('--join', joinToken)).toMatchObject(oneLine('wrong, used or expired'));
});

test('`down` where there is no cluster says so, and makes nothing', async () => {
  const dir = join(cluster.scratch, 'nothing');
  expect(await drover(['down', '--dir', dir]).ended).toMatchObject({
    status: 0,
    stdout: `There is no cluster in ${dir}.\n`,
  });
  expect(existsSync(dir)).toBe(false);
});
