import { createReadStream } from 'node:fs';
import { join } from 'node:path';
import pino from 'pino';
import { examineBackup } from '#libs/backup';
import { connectForScan, Database } from '#libs/event-log';
import { cliOf } from '../support/cli';
import { sharedCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { ROOT } from '../support/program';

const cluster = sharedCluster(['--sim-hosts', '2']);
const { ok } = cliOf(cluster);

/** The tables of the database that hold this text. */
async function tablesWith(text: string): Promise<string[]> {
  const tables = await cluster.sql(`SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1`);
  const selects = tables.map(
    ({ tablename: t }) => `SELECT '${t}' AS name WHERE EXISTS (SELECT FROM ${t} x WHERE strpos(x::text, $1) > 0)`,
  );
  return (await cluster.sql(selects.join(' UNION ALL '), [text])).map(({ name }) => name);
}

const isErased = (text: string) => eventually(async () => expect(await tablesWith(text)).toEqual([]));
const isKept = async (text: string) => expect(await tablesWith(text)).toContain('events');

async function logInBackup(name: string): Promise<string> {
  const file = join(cluster.scratch, name);
  await ok('admin backup', file);
  let text = '';
  await examineBackup(name, createReadStream(file), {
    events: async (_, events) => void (text += JSON.stringify(events)),
  });
  return text;
}

const destroy = async (name: string) =>
  cluster.api.reaches((await cluster.api.delete(`/v1/instances/${name}`)).id, 'destroyed');

test("an instance's user data goes with it, and a migration's key when that ends", async () => {
  const { api } = cluster;
  await api.running('stays', { userData: 'secret-stays' });
  await api.running('goes', { userData: 'secret-goes' });
  for (let priority = 1; priority <= 20; priority++) await api.patch('/v1/instances/goes', { priority });
  await ok('instance migrate stays');
  await isErased('migrationKey');
  await isKept('secret-goes');
  await destroy('goes');
  await isErased('secret-goes');
  await isKept('secret-stays');
});

test('nothing is erased while the log is being copied, but no backup has what has ended', async () => {
  const database = await Database.open(cluster.file.databaseUrl, pino({ enabled: false }));
  const reader = await connectForScan(database.primary, 'test');
  try {
    await cluster.api.running('held', { userData: 'secret-held' });
    await destroy('held');
    await eventually(async () => expect(await cluster.sql('SELECT FROM erasures WHERE due_at = 0')).toHaveLength(1));
    const log = await logInBackup('held.tar');
    expect([log.includes('secret-held'), log.includes('secret-stays')]).toEqual([false, true]);
    await isKept('secret-held');
  } finally {
    reader.close();
    await database.close();
  }
  await isErased('secret-held');
});

test("a group's revision loses its secrets when it is dropped, and the group's past still shows", async () => {
  const { api } = cluster;
  const commit = async (n: number) => {
    const template = { driver: 'sim', userData: `#!/bin/sh\n# secret-revision-${n}.` };
    const flavor = { plugin: 'vanilla', properties: { init: [`secret-init-${n}.`] } };
    await api.ok('PUT', '/v1/groups/web', {
      size: 1,
      template,
      flavor,
      health: { exec: { command: [`secret-check-${n}.`] } },
    });
    return api.shows('/v1/groups/web', { converged: true });
  };
  await commit(1);
  const then = await api.position();
  for (let n = 2; n <= 11; n++) await commit(n);
  for (const part of ['revision', 'init', 'check']) await isErased(`secret-${part}-1.`);
  await isKept('secret-revision-2.');
  await api.delete('/v1/groups/web');
  for (const part of ['revision', 'init', 'check']) await isErased(`secret-${part}-`);
  expect(await api.get(`/v1/groups/web?at=${then}`)).toMatchObject({ size: 1, revision: 1, converged: true });
});

test("a service's settings go a day after they are replaced, and all of them and its relations' with it", async () => {
  const { api } = cluster;
  const [charm, template] = ['db', { driver: 'sim', userData: 'secret-of-units' }];
  await ok('charm upload', join(ROOT, 'examples', 'charms', charm));
  await api.post('/v1/services', { name: 'db', charm, units: 2, template, config: { motto: 'secret-old' } });
  await api.shows('/v1/services/db', { settled: true });
  const then = await api.position();
  await api.patch('/v1/services/db', { config: { motto: 'secret-new' } });
  const waiting = `SELECT FROM erasures WHERE due_at > ${Date.now() + 23 * 3600_000} AND stream LIKE 'service/%'`;
  await eventually(async () => expect(await cluster.sql(waiting)).toHaveLength(1));
  await isKept('secret-old');
  await cluster.sql('UPDATE erasures SET due_at = 0');
  // The projector reads the times again only when the log moves.
  await api.post('/v1/projects', { name: 'a-day-later' });
  await isErased('secret-old');
  await ok('admin verify');
  expect((await api.get(`/v1/services/db?at=${then}`)).config).toEqual({});
  expect((await api.get('/v1/services/db')).config).toEqual({ motto: 'secret-new' });
  await isKept('secret-of-units');

  const ofRelations = `SELECT FROM events WHERE stream LIKE 'relation/%' AND private IS NOT NULL`;
  expect(await cluster.sql(ofRelations)).not.toEqual([]);
  await api.delete('/v1/services/db');
  for (const text of ['secret-new', 'secret-of-units']) await isErased(text);
  await eventually(async () => expect(await cluster.sql(ofRelations)).toEqual([]));
});

test('the projections are made again from what is left', async () => {
  await ok('admin rebuild');
  await ok('admin verify');
  expect(await tablesWith('secret-stays')).toEqual(['events', 'instances']);
});
