import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client as Postgres } from 'pg';
import { routes } from '#libs/contract';
import type { BenchCluster } from './cluster';

const TABLES = ['cluster', 'projects', 'users', 'images', 'networks', 'hosts', 'instances'];
const TIMEOUT_MS = 600_000;

/** Drops the projections of a cluster at rest, and throws unless they come back the same, and agree with the API. */
export async function checkRebuild({ client, databaseUrl }: BenchCluster): Promise<void> {
  const postgres = new Postgres(databaseUrl);
  await postgres.connect();
  try {
    const live = await fingerprint(postgres);
    await postgres.query(`DROP TABLE projection_checkpoint, ${TABLES.join(', ')}`);
    assert.deepEqual(await fingerprint(postgres), live, 'the rebuilt projections differ from the live ones');
    const served = [];
    for await (const { id, state, host } of client.all(routes.listInstances)) served.push({ id, state, host });
    const { rows } = await postgres.query('SELECT id, state, host FROM instances WHERE NOT ended ORDER BY serial');
    assert.deepEqual(rows, served, 'the projections differ from what the gateway serves');
  } finally {
    await postgres.end();
  }
}

/** A hash of every row of every table, once they have caught up with the log. */
async function fingerprint(postgres: Postgres): Promise<unknown[]> {
  const caughtUp = `SELECT FROM projection_checkpoint WHERE (head ->> 'position')::bigint = (SELECT max(position) FROM events)`;
  const deadline = performance.now() + TIMEOUT_MS;
  while (!(await postgres.query(caughtUp).catch(() => undefined))?.rowCount) {
    assert(performance.now() < deadline, 'the projections did not catch up');
    await sleep(200);
  }
  const hashes = TABLES.map(
    (table) => `SELECT count(*), md5(string_agg(md5(t::text), '' ORDER BY id)) FROM ${table} t`,
  );
  return (await postgres.query<object>(hashes.join(' UNION ALL '))).rows;
}
