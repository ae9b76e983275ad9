// Reading a stopped instance's disks, when whoever asked for that goes away. A frozen agent holds each job open.
import { randomBytes } from 'node:crypto';
import { readdirSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { sharedCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { RealHost } from '../support/guests';

const cluster = sharedCluster();

let host: RealHost;

const blobs = () => readdirSync(join(cluster.dir, 'blobs')).filter((name) => name !== '.cluster');
const unanswered = (path: string, body?: object) => void cluster.api.send('POST', path, body).catch(() => undefined);

async function jobAbout(subject: string): Promise<string> {
  const { items } = await cluster.api.shows(`/v1/jobs?state=running&subject=${subject}`, { items: [{}] });
  return `/v1/jobs/${items[0].id}`;
}

async function expectNothingLeft(): Promise<void> {
  await cluster.api.shows('/v1/jobs?state=running,queued', { items: [] });
  const { items } = await cluster.api.get('/v1/images');
  const named = new Set(items.map(({ digest }: any) => digest.replace('sha256:', '')));
  await eventually(() => expect(new Set(blobs())).toEqual(named));
}

async function frozen<T>(meanwhile: () => Promise<T>): Promise<T> {
  await cluster.api.shows('/v1/hosts/a', { state: 'up' });
  host.agent.child.kill('SIGSTOP');
  return meanwhile().finally(() => host.agent.child.kill('SIGCONT'));
}

beforeAll(async () => {
  host = await RealHost.join(cluster, 'a');
  for (const name of ['web', 'db']) {
    await cluster.api.ok('PUT', `/v1/images/${name}-base?format=raw`, randomBytes(2 ** 20));
    await cluster.api.running(name, { driver: 'qemu', image: `${name}-base`, memoryMiB: 32 });
    await cluster.api.post(`/v1/instances/${name}/stop`, { force: true });
    await cluster.api.reaches(name, 'stopped');
  }
});

test('the capture of an export is cancelled when its client hangs up', async () => {
  const { api } = cluster;
  const job = await frozen(async () => {
    const hangUp = new AbortController();
    const request = { method: 'POST', headers: { authorization: `Bearer ${api.token}` }, signal: hangUp.signal };
    fetch(`${api.url}/v1/instances/web/export`, request).catch(() => undefined);
    const path = await jobAbout('web');
    hangUp.abort();
    await eventually(async () =>
      expect((await api.events()).map(({ type }) => type)).toContain('drover.job.cancelling'),
    );
    return path;
  });
  await api.shows(job, { state: 'cancelled' });
  await expectNothingLeft();
});

test('an image is made after its gateway is killed, and an export leaves nothing', async () => {
  const { id: db } = await cluster.api.get('/v1/instances/db');
  const job = await frozen(async () => {
    unanswered('/v1/images', { name: 'golden', instance: 'web' });
    unanswered('/v1/instances/db/export');
    const [path] = await Promise.all(['golden', 'web', 'db'].map(jobAbout));
    await cluster.up.stop('SIGKILL');
    // The export's lease has lapsed.
    for (const name of blobs().filter((each) => each.startsWith(db)))
      utimesSync(join(cluster.dir, 'blobs', name), 0, 0);
    await cluster.start();
    return path;
  });
  expect(await cluster.api.get(`${job}?wait=done`)).toMatchObject({ kind: 'image', state: 'done' });
  expect(await cluster.api.get('/v1/images/golden')).toMatchObject({ virtualMiB: 1 });
  await expectNothingLeft();
});

test('an image is made from a second capture if the first fails while its gateway is away', async () => {
  const job = await frozen(async () => {
    unanswered('/v1/images', { name: 'silver', instance: 'db' });
    const [path] = await Promise.all(['silver', 'db'].map(jobAbout));
    await cluster.up.stop('SIGKILL');
    for (const name of blobs().filter((each) => each.endsWith('.lease')))
      utimesSync(join(cluster.dir, 'blobs', name), 0, 0);
    await cluster.start();
    await eventually(() => expect(blobs().join()).not.toContain('.lease'));
    return path;
  });
  expect(await cluster.api.get(`${job}?wait=done`)).toMatchObject({ state: 'done' });
  await expectNothingLeft();
});
