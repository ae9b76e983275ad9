import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { findCluster } from './connection';

const stored = { url: 'http://127.0.0.1:1', token: 'stored' };
const elsewhere = 'http://127.0.0.1:2';
let home: string;
let dir: string;

beforeEach(async () => {
  home = await mkdtemp(join(tmpdir(), 'drover-cli-'));
  dir = join(home, 'drover');
  await mkdir(dir);
  await writeFile(join(dir, 'cluster.json'), JSON.stringify(stored));
});

afterEach(() => rm(home, { recursive: true }));

test('--dir outranks the variables, which outrank DROVER_DIR and the default folder', async () => {
  const named = { DROVER_URL: elsewhere, DROVER_TOKEN: 'named\n', DROVER_DIR: dir };
  expect(await findCluster(dir, named)).toMatchObject(stored);
  expect(await findCluster(undefined, named)).toMatchObject({ url: elsewhere, token: 'named' });
  expect(await findCluster(undefined, { DROVER_DIR: dir, XDG_DATA_HOME: '/nowhere' })).toMatchObject(stored);
  expect(await findCluster(undefined, { DROVER_URL: '', XDG_DATA_HOME: home })).toMatchObject(stored);
});

test("a folder's token goes to its own URL and no other", async () => {
  expect(await findCluster(undefined, { DROVER_DIR: dir, DROVER_URL: `${stored.url}/` })).toMatchObject(stored);
  await expect(findCluster(undefined, { DROVER_DIR: dir, DROVER_URL: elsewhere })).rejects.toThrow(
    'DROVER_TOKEN is not',
  );
});

test("DROVER_TOKEN alone is used on the folder's cluster", async () => {
  expect(await findCluster(dir, { DROVER_TOKEN: 'mine' })).toMatchObject({ url: stored.url, token: 'mine' });
});

test('what is missing or malformed is named', async () => {
  await expect(findCluster(home, {})).rejects.toThrow('Start a cluster with `drover up`');
  await expect(findCluster(undefined, { DROVER_URL: 'localhost:7470', DROVER_TOKEN: 't' })).rejects.toThrow(
    'not a URL',
  );
  await writeFile(join(dir, 'cluster.json'), '{}');
  await expect(findCluster(dir, {})).rejects.toThrow('it needs a "url" and a "token"');
});
