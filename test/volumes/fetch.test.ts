// An image's fetch is a job, which needs neither its client nor the gateway that began it.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { sharedCluster } from '../support/cluster';
import { eventually } from '../support/eventually';

const cluster = sharedCluster();

const DISK = Buffer.alloc(2 ** 20, 1);
const held: ServerResponse[] = [];

/** It sends half of the disk, and the rest when the test says. */
const server = createServer((_request, response) => {
  response.writeHead(200, { 'content-length': DISK.length }).write(DISK.subarray(0, DISK.length / 2));
  held.push(response);
});

beforeAll(() => once(server.listen(0, '127.0.0.1'), 'listening'));
afterAll(() => server.close().closeAllConnections());

async function beginFetch(name: string) {
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/disk?password=hunter2`;
  const checksum = createHash('sha256').update(DISK).digest('hex');
  const answer = cluster.api.send('POST', '/v1/images', { name, url, checksum, format: 'raw' }).catch(() => undefined);
  const progress = { kind: 'fetch', state: 'running', doneBytes: DISK.length / 2, totalBytes: DISK.length };
  const { items } = await cluster.api.shows(`/v1/jobs?subject=${name}`, { items: [progress] });
  return { answer, path: `/v1/jobs/${items[0].id}` };
}

test('it shows its progress, and can be cancelled', async () => {
  const { answer, path } = await beginFetch('unwanted');
  expect(await cluster.api.post(`${path}/cancel`, {})).toMatchObject({ state: 'cancelled' });
  expect((await answer)?.body).toMatchObject({
    code: 'conflict',
    detail: expect.stringContaining('admin cancelled it'),
  });
  expect((await cluster.api.send('GET', '/v1/images/unwanted')).status).toBe(404);
  held.length = 0;
});

test('it goes on after its gateway is killed, and its URL is then erased from the log', async () => {
  const { path } = await beginFetch('wanted');
  await cluster.up.stop('SIGKILL');
  await cluster.start();
  await eventually(() => expect(held).toHaveLength(2));
  held[1].end(DISK.subarray(DISK.length / 2));
  expect(await cluster.api.get(`${path}?wait=done`)).toMatchObject({ state: 'done' });
  expect(await cluster.api.get('/v1/images/wanted')).toMatchObject({ virtualMiB: 1 });
  await eventually(async () =>
    expect(await cluster.sql(`SELECT FROM events e WHERE e::text LIKE '%hunter2%'`)).toEqual([]),
  );
});
