// The most placements a second that this Postgres could take: it is handed the very rows that drover wrote for them, ready
// made and in batches, for a copy of the log's table. Prints one line of JSON.
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import drover from './drover.mjs';

const [HOSTS, COUNT, BATCH] = [100, 5000, 1000];
const COLUMNS = ['position', 'stream', 'version', 'type', 'schema', 'at', 'actor', 'command', 'data', 'private'];
/** Lets drover write its projections and fall idle. */
const SETTLE_MS = 5000;

async function placeAll() {
  for (let i = 0; i < HOSTS; i++) await drover.addHost(i, { cores: 64, memoryMiB: 256 * 1024 });
  await drover.createBulk(COUNT, { cores: 1, memoryMiB: 1024 });
  await sleep(SETTLE_MS);
  if ((await drover.assignedHosts()).some(([, host]) => host === null)) throw new Error('some were not placed');
}

async function insertAgain(sql) {
  const texts = COLUMNS.map((column) => `${column}::text`);
  const select = `SELECT ${texts} FROM events WHERE type LIKE 'instance.%' ORDER BY events.position`;
  const { rows } = await sql.query({ text: select, rowMode: 'array' });
  const literal = (value) => (value === null ? 'NULL' : sql.escapeLiteral(value));
  const statements = [];
  for (let at = 0; at < rows.length; at += BATCH)
    statements.push(`INSERT INTO bare VALUES ${rows.slice(at, at + BATCH).map((row) => `(${row.map(literal)})`)}`);
  await sql.query('CREATE TABLE bare (LIKE events INCLUDING ALL); SET synchronous_commit = on');
  const began = performance.now();
  for (const statement of statements) await sql.query(statement);
  const seconds = (performance.now() - began) / 1000;
  return {
    insertsPerSecond: Math.round(rows.length / seconds),
    eventsPerPlacement: rows.length / COUNT,
    placedPerSecond: Math.round(COUNT / seconds),
  };
}

const dir = fs.mkdtempSync(path.join(os.tmpdir(), 'ceiling-'));
try {
  await drover.start({ dir });
  await placeAll();
  const sql = new pg.Client(drover.databaseUrl());
  await sql.connect();
  console.log(JSON.stringify(await insertAgain(sql).finally(() => sql.end())));
} finally {
  await drover.stop();
  fs.rmSync(dir, { recursive: true, force: true });
}
