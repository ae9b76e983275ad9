// The tests of this file are one story, and follow on from each other.
import { execFileSync } from 'node:child_process';
import { createHash, randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { get, type IncomingMessage } from 'node:http';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from 'pg';
import { examineBackup, summaryOf } from '#libs/backup';
import { LOCKS } from '#libs/event-log';
import { Api } from '../support/api';
import { cliOf } from '../support/cli';
import { sharedCluster, TestCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { once } from '../support/limit';
import { connectWith, type Login } from '../support/nats';
import { guestPids } from '../support/processes';
import { drover } from '../support/program';
import { leaderOf } from '../support/roles';
import { Services } from '../support/services';

const BLANK = { driver: 'qemu', image: 'blank', memoryMiB: 64 };

const restore = (path: string, ...flags: string[]) => drover(['admin', 'restore', path, ...flags]).ended;

const refusal = (words: string | RegExp) => ({ status: 1, stdout: '', stderr: expect.stringMatching(words) });

const placesIn = async (api: Api): Promise<Record<string, string>> =>
  Object.fromEntries(
    (await api.get('/v1/instances')).items.map(({ name, state, host }: any) => [name, `${state} on ${host}`]),
  );

const recovery = (api: Api, after = 0) =>
  eventually(async () =>
    expect((await api.events(after)).map(({ type }) => type)).toContain('drover.cluster.recovered'),
  );

const hexOf = ({ digest }: { digest: string }) => digest.replace('sha256:', '');

describe('under drover up', () => {
  const cluster = sharedCluster(['--hosts', '2']);
  const { ok, fails } = cliOf(cluster);
  const file = join(cluster.scratch, 'my backup.tar');
  const blobs = join(cluster.dir, 'blobs');
  const pins = () => readdirSync(blobs).filter((name) => name.startsWith('backup_'));
  const upload = (name: string, bytes: Buffer) => cluster.api.ok('PUT', `/v1/images/${name}?format=raw`, bytes);
  let backup: any;
  /** `late` is made after the backup. */
  const tokens: Record<string, any> = {};
  const logins: Record<string, Login> = {};
  let joinToken: string;

  async function makeToken(name: string, request: object) {
    tokens[name] = await cluster.api.post('/v1/tokens', request);
    if (tokens[name].nats) logins[name] = tokens[name].nats;
  }

  /** The tokens that the API takes, and the logins that NATS does. */
  async function working() {
    const names = { api: [] as string[], nats: [] as string[] };
    for (const [name, { token }] of Object.entries(tokens))
      if ((await new Api(cluster.api.url, token).send('GET', '/v1/whoami')).status === 200) names.api.push(name);
    for (const [name, login] of Object.entries(logins)) {
      const nats = await connectWith(login).catch(() => undefined);
      if (nats) names.nats.push(name);
      await nats?.close();
    }
    return names;
  }

  test('a stalled download holds no connection, and keeps an image that is deleted meanwhile', async () => {
    const { api } = cluster;
    // Larger than the sockets' buffers, so the gateway has not come to the next blob when the download stalls.
    await upload('large', randomBytes(24 << 20));
    const doomed = await upload('doomed', randomBytes(1 << 20));
    const download = async (): Promise<IncomingMessage> =>
      (
        await once(get(`${api.url}/v1/admin/backup`, { headers: { authorization: `Bearer ${api.token}` } }), 'response')
      )[0];
    // More of them than the pool has connections.
    const [kept, ...dropped] = await Promise.all(Array.from({ length: 6 }, download));
    const unpinned = await upload('unpinned', randomBytes(1 << 20));
    for (const name of ['large', 'doomed', 'unpinned']) await api.delete(`/v1/images/${name}`);
    await eventually(() => expect(readdirSync(blobs).join()).not.toContain(hexOf(unpinned)));
    expect((await api.events()).at(-1).type).toBe('drover.image.deleted');

    for (const response of dropped) response.destroy();
    const examined = await examineBackup('it', kept);
    expect(examined.blobs).toContain(doomed.digest);
    expect(summaryOf(examined).missingBlobs).toEqual([]);
    await eventually(() => expect([...pins(), existsSync(join(blobs, hexOf(doomed)))]).toEqual([false]));
    expect((await api.send('GET', '/v1/admin/backup', undefined, { authorization: '' })).status).toBe(401);
  });

  test('a backup is private and whole, and replaces no file unasked', async () => {
    const { api } = cluster;
    const blank = await upload('blank', Buffer.alloc(1 << 20));
    for (const name of ['stays', 'moves', 'goes'])
      await api.running(name, { ...BLANK, host: 'local-1', userData: `the secret of ${name}` });

    const blob = join(blobs, hexOf(blank));
    const sound = readFileSync(blob);
    writeFileSync(blob, 'rot');
    expect(await fails('admin backup', file)).toContain(`blobs/${hexOf(blank)} does not match its digest`);
    expect(readdirSync(cluster.scratch)).toEqual(['cluster']);
    writeFileSync(blob, sound);

    await api.post('/v1/users', { name: 'leaver' });
    await makeToken('revoked', { role: 'admin' });
    await makeToken('disabled', { role: 'accountant', user: 'leaver' });
    await makeToken('kept', { role: 'accountant' });
    ({ joinToken } = await api.post('/v1/hosts/local-1/join-token'));

    writeFileSync(file, 'mine');
    expect(await fails('admin backup', file)).toContain('it exists. Pass --force');
    const position = await api.position();
    backup = JSON.parse(await ok('admin backup --json --force', file));
    expect(backup).toMatchObject({
      generation: 1,
      instances: 3,
      blobs: 2,
      keys: ['admin.json', 'nats.json', 'nats-keys.json'],
    });
    expect(backup.position).toBeGreaterThanOrEqual(position);
    expect(statSync(file).mode & 0o777).toBe(0o600);
  });

  test("a damaged backup, a folder in use and another cluster's folder are refused, and nothing is made", async () => {
    const [damaged, fresh, foreign] = ['damaged.tar', 'fresh', 'foreign'].map((name) => join(cluster.scratch, name));
    writeFileSync(damaged, readFileSync(file).subarray(0, -2048));
    expect(await restore(damaged, '--dir', fresh)).toEqual(refusal('damaged.tar is damaged: it is cut short'));
    expect(await restore(file, '--dir', fresh, '--check')).toMatchObject({ status: 0 });
    expect(existsSync(fresh)).toBe(false);
    expect(await restore(file, '--dir', cluster.dir)).toEqual(refusal(`in use by process ${cluster.up.child.pid}`));
    mkdirSync(join(foreign, 'blobs'), { recursive: true });
    writeFileSync(join(foreign, 'blobs', '.cluster'), 'other');
    expect(await restore(file, '--dir', foreign)).toEqual(refusal('belongs to the cluster other'));
    expect(readdirSync(foreign, { recursive: true })).toEqual(['blobs', 'blobs/.cluster']);
  });

  test('after the loss of Postgres and a restore, every guest still runs and is listed', async () => {
    const late = await upload('late', Buffer.alloc(2 << 20));
    await cluster.api.running('new', { ...BLANK, image: 'late', host: 'local-1' });
    await cluster.api.running('guarded', { ...BLANK, ha: true, storage: 'shared', host: 'local-2' });
    await ok('instance migrate moves --to local-2');
    await ok('instance destroy goes');
    await cluster.api.delete(`/v1/tokens/${tokens.revoked.id}`);
    await cluster.api.patch('/v1/users/leaver', { disabled: true });
    await cluster.api.post('/v1/hosts/local-1/join-token');
    await makeToken('late', { role: 'accountant' });
    await eventually(async () => expect(await working()).toEqual({ api: ['kept', 'late'], nats: ['kept', 'late'] }));
    const guests = () => guestPids(join(cluster.dir, 'hosts'));
    await eventually(() => expect(guests()).toHaveLength(4));
    const pids = guests();
    const kept = (await cluster.api.events()).slice(0, backup.position);
    const keys = () =>
      ['admin.json', 'nats.json', 'nats-keys.json'].map((name) => readFileSync(join(cluster.dir, name), 'utf8'));
    const keysBefore = keys();

    await cluster.up.stop('SIGKILL');
    expect(await restore(file, '--dir', cluster.dir)).toEqual(refusal('has a cluster already.*another folder'));
    rmSync(join(cluster.dir, 'postgres'), { recursive: true });
    await expect(cluster.start()).rejects.toThrow(`run "drover admin restore FILE --dir ${cluster.dir}"`);
    expect(existsSync(join(cluster.dir, 'postgres'))).toBe(false);
    const { generation } = JSON.parse(await ok('admin restore --json', file));
    const { api } = await cluster.start();
    await recovery(api);
    // A view that follows one project must start afresh too.
    const { items: ofProject } = await api.get('/v1/events?project=default&type=drover.cluster.restored');
    expect(ofProject).toHaveLength(1);

    await eventually(async () =>
      expect(await placesIn(api)).toEqual({
        stays: 'running on local-1',
        moves: 'running on local-2',
        goes: 'stopped on null',
        new: 'running on local-1',
        guarded: 'running on local-2',
      }),
    );
    expect(generation).toBeGreaterThan(1);
    expect(await api.get('/v1/cluster')).toMatchObject({ id: backup.cluster, generation });
    const events = await api.events();
    expect(events.slice(0, kept.length)).toEqual(kept);
    expect(events[kept.length]).toMatchObject({
      type: 'drover.cluster.restored',
      source: `/drover/${backup.cluster}/${generation}`,
      data: { lastKept: backup.position },
    });
    expect(keys()).toEqual(keysBefore);
    expect(await cluster.sql(`SELECT FROM events WHERE private ->> 'userData' = 'the secret of stays'`)).toHaveLength(
      1,
    );

    const unused = await upload('unused', Buffer.alloc(3 << 20));
    await api.delete('/v1/images/unused');
    await eventually(() => expect(readdirSync(blobs).join()).not.toContain(hexOf(unused)));
    expect(readdirSync(blobs)).toContain(hexOf(late));
    await api.running('later', BLANK);
    expect(guests()).toHaveLength(5);
    expect(guests()).toEqual(expect.arrayContaining(pids));
  });

  test("after a restore only the cluster's own token works, and then those that an admin confirms", async () => {
    const { api } = cluster;
    await eventually(async () => expect(await working()).toEqual({ api: [], nats: [] }));
    expect((await api.send('POST', '/v1/join', { token: joinToken })).status).toBe(401);
    expect((await new Api(api.url, tokens.kept.token).send('GET', '/v1/whoami')).body).toMatchObject({
      code: 'unauthenticated',
      detail: expect.stringContaining('until an admin confirms it'),
    });
    expect(await ok('status')).toContain('tokens that do not work since the log was restored: 3');

    await ok('token confirm', tokens.kept.id);
    await eventually(async () => expect(await working()).toEqual({ api: ['kept'], nats: ['kept'] }));
    const rest = [tokens.revoked.id, tokens.disabled.id];
    expect((await ok('token list --unconfirmed')).match(/^\w+(?= \(unconfirmed\))/gm)).toEqual(rest);
    for (const id of rest) await api.delete(`/v1/tokens/${id}`);
    expect((await api.get('/v1/cluster')).attention).toMatchObject([{ kind: 'instance', name: 'goes' }]);
  });

  test('the same backup makes a copy beside the original, once that has ports of its own', async () => {
    const copy = new TestCluster(['--hosts', '2']);
    cluster.onRemove(() => copy.remove());
    const { generation } = JSON.parse((await restore(file, '--dir', copy.dir, '--json')).stdout);
    expect(generation).toBeGreaterThan((await cluster.api.get('/v1/cluster')).generation);
    const natsFile = join(copy.dir, 'nats.json');
    await expect(copy.start()).rejects.toThrow(`edit "port" in ${natsFile}. A restored or copied folder`);
    rmSync(natsFile);

    const { api } = await copy.start();
    expect(api.token).toBe(cluster.api.token);
    await recovery(api);
    expect(Object.values(await placesIn(api))).toEqual(Array(3).fill('stopped on null'));
    await api.running('guarded', { ...BLANK, ha: true, storage: 'shared' });
    expect(guestPids(join(cluster.dir, 'hosts'))).toHaveLength(5);
  });
});

describe('under drover serve', () => {
  const services = new Services();
  afterAll(() => services.remove());

  test('a restore that is killed can be run again, and an agent that lived through it is heard', async () => {
    const control = () => services.serve('cluster-manager', 'scheduler', 'host-monitor');
    await services.start();
    const first = control();
    await leaderOf(first);
    const { joinToken } = await services.api.post('/v1/hosts', { name: 'h1' });
    const simulated = ['--driver', 'sim', '--cores', '4', '--dir', join(services.dir, 'h1')];
    const agent = drover(['agent', '--join', joinToken, ...simulated]);
    services.onRemove(() => agent.stop('SIGKILL'));
    const image = await services.api.ok('PUT', '/v1/images/old?format=raw', Buffer.alloc(1 << 20));
    await services.api.running('old', { memoryMiB: 64 });
    const file = join(services.dir, 'backup.tar');
    const { url: DROVER_URL, token: DROVER_TOKEN } = services.api;
    const taken = await drover(['admin', 'backup', file, '--json'], { DROVER_URL, DROVER_TOKEN }).ended;
    expect(JSON.parse(taken.stdout)).toMatchObject({ keys: [], instances: 1 });
    const { run } = await services.api.running('new', { memoryMiB: 64 });

    const restoring = () => drover(['admin', 'restore', file], services.env);
    expect(await restoring().ended).toEqual(refusal('The database has a cluster already'));
    await Promise.all([first.stop('SIGKILL'), services.gateway.stop('SIGKILL')]);
    const postgres = new Client(services.env.DROVER_DATABASE_URL);
    await postgres.connect();
    services.onRemove(() => postgres.end());
    await postgres.query(`SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
      WHERE application_name LIKE 'drover%' AND pid <> pg_backend_pid()`);
    await postgres.query('DROP SCHEMA public CASCADE; CREATE SCHEMA public');
    const blobs = join(services.dir, 'blobs');
    expect(await control().ended).toMatchObject({ status: 1, stderr: expect.stringContaining('drover admin restore') });
    rmSync(blobs, { recursive: true });
    mkdirSync(blobs);

    // Nothing reads this pipe, so the restore stops at its first blob, with the log inserted.
    const draft = join(blobs, 'restore.blob.draft');
    execFileSync('mkfifo', [draft]);
    const stuck = restoring();
    services.onRemove(() => stuck.stop('SIGKILL'));
    const writing = `SELECT FROM pg_locks JOIN pg_stat_activity USING (pid)
      WHERE locktype = 'advisory' AND (classid::bigint << 32 | objid::bigint) = $1 AND backend_xid IS NOT NULL`;
    await eventually(async () => expect((await postgres.query(writing, [LOCKS.writer])).rowCount).toBe(1));
    await stuck.stop('SIGKILL');
    rmSync(draft);
    expect((await postgres.query('SELECT FROM events')).rowCount).toBe(0);
    expect(await restoring().ended).toMatchObject({ status: 0, stdout: expect.stringContaining('into the database') });
    const restored = readFileSync(join(blobs, hexOf(image)));
    expect(createHash('sha256').update(restored).digest('hex')).toBe(hexOf(image));

    // With no monitor the cluster stays in recovery. A gateway's sweep comes a quarter of a second after its start.
    const stray = join(blobs, 'f'.repeat(64));
    writeFileSync(stray, '');
    await services.startGateway();
    const { api } = services;
    await sleep(1500);
    expect(existsSync(stray)).toBe(true);

    control();
    await recovery(api);
    await eventually(async () => expect(await placesIn(api)).toEqual({ old: 'running on h1', new: 'running on h1' }));
    expect((await api.get('/v1/instances/new')).run).toEqual(run);
    await eventually(() => expect(existsSync(stray)).toBe(false));
    await api.running('later', { memoryMiB: 64 });
    expect(agent.child.exitCode).toBeNull();
  });

  test('services that outlive the end of their log begin a new generation by themselves, and lose no guest', async () => {
    const { id, token } = await services.api.post('/v1/tokens', { role: 'admin' });
    const { generation, position } = await services.api.get('/v1/cluster');
    await services.api.delete(`/v1/tokens/${id}`);
    const { run } = await services.api.running('lost', { memoryMiB: 64 });
    const postgres = new Client(services.env.DROVER_DATABASE_URL);
    await postgres.connect();
    services.onRemove(() => postgres.end());
    await postgres.query(`BEGIN; LOCK events; DELETE FROM events WHERE position > ${position};
      SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name LIKE 'drover%'; COMMIT`);

    const [, url] = await services.gateway.prints(/has lost its end[^]*"url":"(http[^"]+)"/);
    expect((await new Api(url, token).send('GET', '/v1/whoami')).status).toBe(401);
    const api = new Api(url, services.api.token);
    await eventually(async () => expect((await api.get('/v1/cluster')).generation).toBeGreaterThan(generation));
    await recovery(api, position);
    expect(await api.get('/v1/instances/lost')).toMatchObject({ state: 'running', run });
    const [restored] = (await api.get(`/v1/events?after=${position}&type=drover.cluster.restored`)).items;
    expect(restored).toMatchObject({ id: String(position + 1), data: { lastKept: position } });
  });
});
