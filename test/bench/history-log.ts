// Makes a long log with the real deciders: a cluster that grows to a number of instances, and then keeps replacing them.
import assert from 'node:assert';
import { createHash } from 'node:crypto';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { Client } from 'pg';
import { from as copyFrom } from 'pg-copy-streams';
import { DAY_MS } from '#libs/contract';
import {
  Cluster,
  type ClusterEvent,
  type Command,
  decide,
  type HostProfile,
  idOf,
  record,
  type RunReport,
} from '#libs/domain';
import { VERSION } from '#libs/runtime';
import { newId } from '../../apps/cluster-manager/ids';
import { Random } from '../../libs/simulator/world/random';

export type LogShape = Readonly<{ events: number; live: number; hosts: number; days: number }>;

const USERS = 40;
const EVENTS_PER_CHUNK = 500;

/** Some instances are there for good, and most of the rest are short-lived. */
const LASTING_SHARE = 0.1;

const PROFILE: HostProfile = {
  protocol: 1,
  version: VERSION,
  cores: 64,
  memoryMiB: 1_048_576,
  coreRatio: 4,
  arch: 'amd64',
  drivers: ['sim'],
  features: [],
  fencingFault: null,
  bridges: [],
  accelerator: 'simulated',
  diskFreeMiB: null,
  sharedFreeMiB: null,
};

const PRICES = { currency: 'USD', coreHour: '0.021', memoryGiBHour: '0.0028' };

class Workload {
  readonly cluster = new Cluster();
  readonly made: ClusterEvent[] = [];
  private readonly random = new Random(1);
  private readonly passing: string[] = [];
  private readonly start: number;

  constructor(private readonly shape: LogShape) {
    this.start = Date.now() - (shape.days + 0.01) * DAY_MS;
    this.send('cluster-manager', { type: 'OpenLog', release: VERSION });
    // No agent will answer for these hosts, and their silence is not what is measured.
    this.send('admin', { type: 'Configure', settings: { prices: PRICES, hostTimeoutMs: DAY_MS } });
    for (let number = 1; number <= shape.hosts; number++) {
      this.send('admin', { type: 'RegisterHost', name: `host-${number}`, joinHash: newId() });
      this.report(`host-${number}`, []);
    }
  }

  step(): void {
    const { random, passing } = this;
    if (this.cluster.instances.size < this.shape.live || passing.length === 0) return this.create();
    const index = Math.floor(passing.length * (1 - random.roll() ** 2) - 1e-9);
    const id = passing[index] ?? '';
    if (random.chance(0.05)) return this.restart(id);
    passing[index] = passing.at(-1) ?? id;
    passing.pop();
    const { host } = this.end('DestroyInstance', id);
    this.report(host, [], this.cluster.hosts.named(host)[0]?.purge);
  }

  private create(): void {
    const { random } = this;
    const cores = random.pick([1, 1, 2, 2, 4]);
    const name = `${random.pick(['web', 'db', 'ci', 'batch'])}-${newId().slice(0, 10)}`;
    const request = {
      name,
      driver: 'sim',
      cores,
      memoryMiB: cores * 2048,
      labels: { tier: name.slice(0, 2) },
    } as const;
    const user = `user-${random.between(1, USERS)}`;
    const id = idOf(this.send(user, { type: 'CreateInstances', project: 'default', request })[0] ?? '');
    this.launch(id, `host-${random.between(1, this.shape.hosts)}`);
    if (this.cluster.instances.size > this.shape.live * LASTING_SHARE) this.passing.push(id);
  }

  private launch(instance: string, host: string): void {
    this.send('scheduler', { type: 'PlaceInstance', instance, host });
    const run = this.cluster.instances.get(instance)?.run?.id ?? '';
    this.report(host, [{ run, state: 'running', addresses: ['10.0.2.15'] }]);
  }

  private restart(instance: string): void {
    this.launch(instance, this.end('RestartInstance', instance).host);
  }

  private end(type: 'DestroyInstance' | 'RestartInstance', id: string): Readonly<{ host: string }> {
    const { run, user } = this.cluster.instances.get(id) ?? {};
    assert(run && user);
    this.send(user, { type, project: 'default', instance: id });
    this.report(run.host, [{ run: run.id, state: 'exited' }]);
    return run;
  }

  private report(host: string, runs: readonly RunReport[], purged: readonly string[] = []): void {
    this.send('host-monitor', { type: 'ReportHost', host, profile: PROFILE, runs, purged });
  }

  /** A user's command has a key, as the CLI's do. */
  private send(actor: string, command: Command): readonly string[] {
    const { cluster, shape } = this;
    const now = Math.floor(this.start + (cluster.position / shape.events) * shape.days * DAY_MS);
    const decision = decide(cluster, command, { now, actor, newId, pastRuns: NO_RUNS });
    if (!decision.ok) throw new Error(`${command.type} was refused: ${decision.refusal.detail}`);
    const { facts, subjects } = decision;
    const key = actor.startsWith('user-') && createHash('sha256').update(newId()).digest('hex');
    const receipt = key ? { key, hash: key, subjects } : undefined;
    this.made.push(...record(cluster, facts, { command: command.type, actor, now, receipt }));
    return subjects;
  }
}

const NO_RUNS = new Map<string, ReadonlySet<string>>();

/** JSON has no raw tab or line break, so only its backslashes need escaping. */
const cell = (value: object | undefined): string => (value ? JSON.stringify(value).replaceAll('\\', '\\\\') : '\\N');

const lineOf = (event: ClusterEvent): string =>
  [
    event.position,
    event.stream,
    event.version,
    event.type,
    event.schema,
    new Date(event.at).toISOString(),
    event.actor,
    cell(event.command),
    cell(event.data),
    `${cell(event.private)}\n`,
  ].join('\t');

function* chunksOf(shape: LogShape): Generator<string> {
  const workload = new Workload(shape);
  do {
    while (workload.made.length < EVENTS_PER_CHUNK) workload.step();
    yield workload.made.splice(0).map(lineOf).join('');
  } while (workload.cluster.position < shape.events);
}

const COLUMNS = 'position, stream, version, type, schema, at, actor, command, data, private';

/** The indexes are taken off the empty table meanwhile, since building them afterwards is several times faster. */
export async function fillLog(databaseUrl: string, shape: LogShape): Promise<void> {
  const client = new Client(databaseUrl);
  await client.connect();
  try {
    const { rows: indexes } = await client.query<{ drop: string; make: string }>(`
      SELECT coalesce('ALTER TABLE events DROP CONSTRAINT ' || conname, 'DROP INDEX ' || indexrelid::regclass) AS drop,
        coalesce('ALTER TABLE events ADD CONSTRAINT ' || conname || ' ' || pg_get_constraintdef(c.oid),
          pg_get_indexdef(indexrelid)) AS make
      FROM pg_index LEFT JOIN pg_constraint c ON conindid = indexrelid WHERE indrelid = 'events'::regclass`);
    await client.query(`BEGIN; SET LOCAL maintenance_work_mem = '512MB'; TRUNCATE events`);
    for (const { drop } of indexes) await client.query(drop);
    await pipeline(
      Readable.from(chunksOf(shape)),
      client.query(copyFrom(`COPY events (${COLUMNS}) FROM STDIN (FREEZE)`)),
    );
    for (const { make } of indexes) await client.query(make);
    await client.query('COMMIT; ANALYZE events');
  } finally {
    await client.end();
  }
}
