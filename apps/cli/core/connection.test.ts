import { mkdir, mkdtemp, rm, stat, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { findCluster as findIn } from './connection';
import { contextsFile, editContexts, readContexts } from './contexts';
import type { Env } from './environment';

const stored = { url: 'http://127.0.0.1:1', token: 'stored' };
const elsewhere = 'http://127.0.0.1:2';
let home: string;
let dir: string;

/** Never with the contexts of whoever runs the tests. */
const findCluster = (given: string | undefined, env: Env, context?: string) =>
  findIn(given, { XDG_CONFIG_HOME: home, ...env }, context);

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

describe('contexts', () => {
  const lab = { name: 'lab', url: 'https://lab.example', token: 'of-lab', ca: 'a certificate' };
  const shop = { name: 'shop', url: 'https://shop.example', token: 'of-shop' };
  const env = () => ({ XDG_CONFIG_HOME: home });

  beforeEach(() => editContexts(env(), () => ({ current: 'lab', contexts: [lab, shop] })));

  test('the current one outranks the default folder, and nothing else', async () => {
    expect(await findCluster(undefined, { XDG_DATA_HOME: home })).toMatchObject(lab);
    expect(await findCluster(undefined, { DROVER_DIR: dir })).toMatchObject(stored);
    expect(await findCluster(dir, { DROVER_CONTEXT: 'shop' })).toMatchObject(stored);
    expect(await findCluster(undefined, { DROVER_CONTEXT: 'shop', DROVER_DIR: dir })).toMatchObject(shop);
  });

  test("a context's token goes to no other URL, and another URL's token not to it", async () => {
    const named = { DROVER_URL: elsewhere, XDG_DATA_HOME: home };
    await expect(findCluster(undefined, named)).rejects.toThrow('DROVER_TOKEN is not');
    expect(await findCluster(undefined, { ...named, DROVER_TOKEN: 'named' }, 'shop')).toMatchObject(shop);
    expect(await findCluster(undefined, { DROVER_TOKEN: 'mine' })).toMatchObject({ url: lab.url, token: 'mine' });
  });

  test('their file is for its owner alone, and what is wrong with it is named', async () => {
    expect((await stat(contextsFile(env()))).mode & 0o777).toBe(0o600);
    await expect(findCluster(undefined, {}, 'other')).rejects.toThrow('There is no context "other"');
    await writeFile(contextsFile(env()), '{"contexts": [{"name": "lab"}]}');
    await expect(readContexts(env())).rejects.toThrow(/contexts\.json.*needs a "name", a "url" and a "token"/);
  });
});
