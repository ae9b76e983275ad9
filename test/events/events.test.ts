import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { cliOf } from '../support/cli';
import { sharedCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { drover, DROVER, Program } from '../support/program';
import {
  expectUsage,
  lastBill,
  LiveStream,
  positions,
  range,
  startBilling,
  STREAM,
  streamed,
  withJetStream,
} from '../support/stream';

const cluster = sharedCluster(['--sim-hosts', '1', '--sim-cores', '4000', '--sim-memory', '4096G']);

afterEach(() => cluster.detach());

const jetStream = <T>(use: Parameters<typeof withJetStream<T>>[1]) => withJetStream(cluster.file.nats, use);

const mirrorsLog = () =>
  eventually(async () => expect(await streamed(cluster.file.nats)).toEqual(await cluster.api.events()));

const endWith = (change: object) => async (_manager: any, nats: any) => {
  const [last] = await cluster.api.events((await cluster.api.position()) - 1);
  await nats.jetstream().publish(last.type.replace('.', '.events.'), JSON.stringify({ ...last, ...change }));
};

async function live(query: string, headers?: Record<string, string>): Promise<LiveStream> {
  const stream = await LiveStream.open(cluster.api, query, headers);
  cluster.onRemove(() => stream.close());
  return stream;
}

function kept(program: Program): Program {
  cluster.onRemove(() => program.stop('SIGKILL'));
  return program;
}

const follow = (...flags: string[]) => kept(drover(['events', '--follow', ...flags], { DROVER_DIR: cluster.dir }));

const printed = ({ stdout }: Program) =>
  stdout
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));

describe('the stream', () => {
  test('has the same events as HTTP, and no secret', async () => {
    await cluster.api.running('web', { userData: '#!/bin/sh\necho hunter2' });
    await mirrorsLog();
    expect(await cluster.sql(`SELECT FROM events WHERE private::text LIKE '%hunter2%'`)).toHaveLength(1);
    expect(JSON.stringify(await streamed(cluster.file.nats))).not.toMatch(/hunter2|tokenHash/);
    const { config } = await jetStream(({ streams }) => streams.info(STREAM));
    expect(config).toMatchObject({ storage: 'file', discard: 'old', max_bytes: 2 ** 30 });
  });

  const stateOf = async ({ streams }: any) => (await streams.info(STREAM)).state;

  test.each<[string, (manager: any, nats: any) => Promise<unknown>]>([
    ['is deleted', ({ streams }) => streams.delete(STREAM)],
    ['is purged', ({ streams }) => streams.purge(STREAM)],
    ['loses its start', ({ streams }) => streams.purge(STREAM, { keep: 2 })],
    [
      'loses a message',
      async (manager) => manager.streams.deleteMessage(STREAM, (await stateOf(manager)).last_seq - 2),
    ],
    ['loses its end', async (manager) => manager.streams.deleteMessage(STREAM, (await stateOf(manager)).last_seq)],
    ['ends with something that is no event', endWith({ id: 'junk' })],
    ["ends with another cluster's event", endWith({ source: '/drover/other/1' })],
    ['ends with an event that the log has otherwise', endWith({ time: '2020-01-01T00:00:00.000Z' })],
  ])('is mended on an idle cluster when it %s', async (_what, damage) => {
    const position = await cluster.api.position();
    await jetStream(damage);
    await mirrorsLog();
    expect(await cluster.api.position()).toBe(position);
  });

  test('does not count as up to date while it has the newest events alone', async () => {
    const { api } = cluster;
    const position = await api.position();
    await jetStream(({ streams }) => streams.purge(STREAM, { keep: 2 }));
    await eventually(async () =>
      expect((await api.get('/v1/admin/status')).followers).toContainEqual({ name: 'stream', position }),
    );
    expect(positions(await streamed(cluster.file.nats))).toEqual(range(1, position));
  });
});

describe('live events', () => {
  test('go on from the past into the present, and resume from Last-Event-ID', async () => {
    const { api } = cluster;
    const all = (await live('')).read();
    expect(all.response.headers['content-type']).toBe('text/event-stream');
    const before = await api.position();
    await api.running('live');
    const resumed = (await live('after=0', { 'last-event-id': String(before) })).read();
    const events = await api.events();
    await Promise.all([all.reaches(events.length), resumed.reaches(events.length)]);
    expect(all.events.slice(0, events.length)).toEqual(events);
    expect(resumed.events.slice(0, events.length - before)).toEqual(events.slice(before));
    for (const { id, data } of all.frames) if (data) expect(id).toBe(data.id);
  });

  test('are filtered as the list is, and the id moves past what is left out', async () => {
    const { api } = cluster;
    const { id } = await api.get('/v1/instances/live');
    const queries = ['type=drover.instance.created,drover.instance.stopping', `stream=instance/${id}`];
    const streams = await Promise.all(queries.map(async (query) => (await live(query)).read()));
    await api.post('/v1/instances/live/stop');
    await api.reaches('live', 'stopped');
    await api.running('other');
    for (const [index, stream] of streams.entries()) {
      await stream.reaches(await api.position());
      expect(stream.events).toEqual((await api.get(`/v1/events?${queries[index]}`)).items);
      expect(stream.events.map(({ type }) => type)).toContain('drover.instance.stopping');
    }
  });

  test('refuse a bad cursor or filter, and a stream too many until one ends', async () => {
    const { api } = cluster;
    const ask = (query: string, headers = {}) =>
      api.send('GET', `/v1/events?${query}`, undefined, { accept: 'text/event-stream', ...headers });
    expect((await ask('', { 'last-event-id': 'x' })).body).toMatchObject({ status: 400, field: 'Last-Event-ID' });
    expect((await ask('type=nothing')).body).toMatchObject({ status: 400, field: 'type' });
    const query = `after=${await api.position()}`;
    const admitted = () => eventually(async () => expect((await live(query)).response.statusCode).toBe(200));
    const one = await live(query);
    await Promise.all(range(2, 256).map(admitted));
    expect((await ask(query)).body).toMatchObject({ status: 429, detail: expect.stringContaining('256') });
    one.close();
    await admitted();
  });

  test('the command line ends when its reader does', async () => {
    const shell = kept(
      new Program(['sh', '-c', '"$@" events -f -n 2 | head -n 1', 'sh', DROVER], {
        env: { DROVER_DIR: cluster.dir },
      }),
    );
    await shell.prints(/^\d+ +\S+Z +instance\./);
    for (let more = 1; shell.child.exitCode === null; more++) await cluster.api.running(`more-${more}`);
    expect(await shell.ended).toMatchObject({ status: 0, stderr: '' });
  });

  test('the command line prints the catalogue', async () => {
    expect((await cluster.cli('event-types')).stdout).toMatch(/^instance\.placed +It was given a host/m);
    const { required } = JSON.parse((await cluster.cli('event-types', 'instance.placed')).stdout);
    expect(required).toEqual(expect.arrayContaining(['meter', 'cores', 'memoryMiB']));
  });
});

test('followers outlast a restore, and hear which events it has voided', async () => {
  const { api, dir, scratch } = cluster;
  const { ok } = cliOf(cluster);
  const backup = join(scratch, 'backup.tar');
  await ok('admin backup', backup);
  const all = follow('--json', '--after', '0');
  const filtered = follow('--json', '--after', '0', '--type', 'instance.created');
  const billing = kept(startBilling(scratch, api, cluster.file.nats, '--by', 'instance'));
  await api.post('/v1/instances', { name: 'lost', driver: 'sim', count: 30 });
  await api.reaches('lost-30', 'running');
  await api.post('/v1/bulk/destroy', { name: 'lost-*' });
  await eventually(async () => expect((await api.get('/v1/instances?state=destroyed')).items).toHaveLength(30));
  await mirrorsLog();
  const seen = await api.position();
  await Promise.all([all.prints(new RegExp(`"id":"${seen}"`)), filtered.prints(/"lost-30"/)]);
  await eventually(() => expect(lastBill(billing).position).toBeGreaterThanOrEqual(seen));

  const ended = once((await live(`after=${seen}`)).read().response, 'end');
  await cluster.up.stop();
  await ended;
  rmSync(join(dir, 'postgres'), { recursive: true });
  await ok('admin restore', backup);
  await cluster.start();
  await api.running('new');

  const log = await api.events();
  const { lastKept, generation } = log.find(({ type }) => type === 'drover.cluster.restored').data;
  const expectBranch = (events: any[]) => {
    const voided = events.findIndex(({ type }) => type === 'drover.cluster.restored');
    expect(voided).toBeGreaterThanOrEqual(seen);
    expect(positions(events.slice(0, voided))).toEqual(range(1, voided));
    expect(events.slice(voided, voided + log.length - lastKept)).toEqual(log.slice(lastKept));
  };
  await eventually(async () => expectBranch(await streamed(cluster.file.nats)));
  await eventually(() => expectBranch(printed(all)));
  await filtered.prints(/"new"/);
  expect(printed(filtered).slice(-2)).toMatchObject([{ data: { name: 'lost-30' } }, { data: { name: 'new' } }]);
  expect(await all.stop('SIGINT')).toMatchObject({ status: 0, stderr: expect.stringContaining('gateway is back') });

  const page = (query: string) => api.get(`/v1/events?limit=1&${query}`);
  const restored = { items: [log[lastKept]], next: lastKept + 1 };
  expect(await page(`after=${lastKept + 2}&generation=1`)).toEqual({ ...restored, generation });
  expect(await page('after=1000000')).toEqual(restored);
  expect((await page(`after=${lastKept + 2}&generation=${generation}`)).next).toBe(lastKept + 3);
  expect(await page('after=5&generation=1')).toMatchObject({ next: 6, generation: 1 });
  expect((await page('after=5&generation=7')).next).toBe(1);

  await eventually(() => expect(Date.parse(lastBill(billing).to)).toBeGreaterThanOrEqual(Date.parse(log.at(-1).time)));
  await expectUsage(api, lastBill(billing), 'instance');
  expect(billing.stderr).not.toContain('HTTP');
});

describe('with a long log', () => {
  const COUNT = 1400;
  const disks = range(1, 8).map((index) => ({ name: `a-disk-with-a-name-${index}`, sizeMiB: 1 }));

  async function leaveDisks(name: string): Promise<void> {
    const { api } = cluster;
    const counts = async () => ({ running: 0, stopped: 0, ...(await api.get('/v1/cluster')).instances });
    const { running, stopped } = await counts();
    await api.post('/v1/instances', { name, driver: 'sim', count: COUNT, disks });
    await eventually(async () => expect((await counts()).running).toBeGreaterThanOrEqual(running + COUNT));
    await api.post('/v1/bulk/stop', { name: `${name}-*`, force: true });
    await eventually(async () => expect((await counts()).stopped).toBeGreaterThanOrEqual(stopped + COUNT));
  }

  test('a client that never reads holds nobody up, and misses nothing', async () => {
    const { api } = cluster;
    const after = await api.position();
    const [stalled, reading] = [await live(`after=${after}`), (await live(`after=${after}`)).read()];
    await leaveDisks('many-a');
    await leaveDisks('many-b');
    const head = await api.position();
    await reading.reaches(head);
    expect(stalled.response.socket.bytesRead).toBeLessThan(reading.response.socket.bytesRead / 10);
    await stalled.read().reaches(head);
    for (const { events } of [stalled, reading])
      expect(positions(events)).toEqual(range(after + 1, after + events.length));
  });

  test('an event that is too large for NATS is cut short, and says where the whole is', async () => {
    const { api } = cluster;
    const after = await api.position();
    await api.post('/v1/bulk/destroy', { name: 'many-*' });
    const [whole] = (await api.get(`/v1/events?after=${after}&type=drover.host.purging`)).items;
    expect(JSON.stringify(whole).length).toBeGreaterThan(2 ** 20);
    await api.running('later');
    const last = (last_by_subj: string) =>
      jetStream(async ({ streams }) => (await streams.getMessage(STREAM, { last_by_subj })).json<any>());
    await eventually(async () => expect((await last('drover.events.instance.running')).data.name).toBe('later'));
    const cut = await last('drover.events.host.purging');
    expect(cut).toEqual({ ...whole, data: { name: 'sim-1' }, dataref: expect.any(String) });
    expect((await api.get(cut.dataref)).items).toEqual([whole]);
  });

  test('the stream keeps to its bound, a refill sends only what fits, and a consumer gets the rest over HTTP', async () => {
    const { api } = cluster;
    const holdsTheEnd = async () => {
      const { state, config } = await jetStream(({ streams }) => streams.info(STREAM));
      expect(config.max_bytes).toBe(2 ** 20);
      expect(state.bytes).toBeLessThanOrEqual(2 ** 20);
      expect(state.bytes).toBeGreaterThan(2 ** 19);
      const head = await api.position();
      expect(positions(await streamed(cluster.file.nats))).toEqual(range(head - state.messages + 1, head));
      return { sent: state.last_seq, head };
    };
    await api.patch('/v1/settings', { streamMiB: 1 });
    await eventually(holdsTheEnd);
    await jetStream(({ streams }) => streams.delete(STREAM));
    const { sent, head } = await eventually(holdsTheEnd);
    expect(sent).toBeLessThan(head / 5);

    const to = (await api.events(head - 1))[0].time;
    const billing = kept(startBilling(cluster.scratch, api, cluster.file.nats, '--to', to));
    expect(await billing.ended).toMatchObject({ status: 0, stderr: 'Catching up over HTTP from position 0.\n' });
    await expectUsage(api, lastBill(billing), 'project');
  });
});

test('a stream that is ahead of the log begins a new generation', async () => {
  const { api } = cluster;
  const { position, generation } = await api.get('/v1/cluster');
  await jetStream(endWith({ id: String(position + 1000) }));
  const restored = await eventually(async () => {
    const events = await streamed(cluster.file.nats);
    return events.find(({ type }) => type === 'drover.cluster.restored') ?? Promise.reject(new Error('not yet'));
  });
  expect(restored.data.generation).toBeGreaterThan(generation);
  expect(restored).toMatchObject({ actor: 'accounting-sink', id: String(restored.data.lastKept + 1) });
});
