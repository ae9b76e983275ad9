import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Client } from 'pg';
import { DEFAULT_SETTINGS } from '#libs/domain';
import { stopLeftovers } from '../../apps/launcher/backing';
import { pathsOf, type ServerId } from '../../apps/launcher/backing/layout';
import { findMarked, markOf } from '../../apps/launcher/backing/leftovers';
import { Api } from './api';
import { copyEmptyPostgres } from './postgres-template';
import { connectWith } from './nats';
import { guestPids, signalIfAlive } from './processes';
import { drover, type Outcome, type Program } from './program';

export type ClusterFile = {
  url: string;
  token: string;
  databaseUrl: string;
  caFile?: string;
  nats: { url: string; credsFile: string };
};

const namesIn = (folder: string): string[] => (existsSync(folder) ? readdirSync(folder) : []);

export async function signalServer(dir: string, server: ServerId, signal: NodeJS.Signals): Promise<void> {
  const mark = await markOf(pathsOf(dir, server).folder);
  const found = findMarked(mark);
  expect(found).not.toEqual([]);
  for (const { pid } of found) signalIfAlive(pid, signal);
  // Postgres may have forked between the look and its own stop.
  if (signal === 'SIGSTOP') for (const { pid } of findMarked(mark)) signalIfAlive(pid, signal);
}

/** A real `drover up`, in a folder of its own. */
export class TestCluster {
  readonly scratch = mkdtempSync(join(tmpdir(), 'drover-test-'));
  readonly dir = join(this.scratch, 'cluster');
  up!: Program;
  file!: ClusterFile;
  api!: Api;
  private readonly cleanUps: (() => unknown)[] = [];

  /** With no hosts, unless the flags ask for some. */
  constructor(private readonly flags: readonly string[] = []) {}

  /** A later start takes the port of the one before. */
  async start(env: NodeJS.ProcessEnv = {}, flags = this.flags): Promise<this> {
    if (!existsSync(this.dir)) await copyEmptyPostgres(this.dir);
    const listen = this.file ? new URL(this.file.url).host : '127.0.0.1:0';
    this.up = drover(['up', '--dir', this.dir, '--listen', listen, '--hosts', '0', ...flags], env);
    await this.up.prints(/^drover is ready at /m);
    this.file = JSON.parse(readFileSync(join(this.dir, 'cluster.json'), 'utf8'));
    this.api = new Api(this.file.url, this.file.token);
    return this;
  }

  cli(...args: string[]): Promise<Outcome> {
    return drover(args, { DROVER_DIR: this.dir }).ended;
  }

  async sql(text: string, values?: unknown[]): Promise<any[]> {
    const client = new Client(this.file.databaseUrl);
    await client.connect();
    return (await client.query(text, values).finally(() => client.end())).rows;
  }

  /** Makes a call of the agent protocol, with no gateway or log in between. */
  async ask(host: string, call: object): Promise<unknown> {
    const nats = await connectWith(this.file.nats);
    return (
      await nats.request(`drover.call.${host}`, JSON.stringify(call), { timeout: 10_000 }).finally(() => nats.close())
    ).json();
  }

  /** Signals every process of this cluster's Postgres or nats-server. */
  signal(server: ServerId, signal: NodeJS.Signals): Promise<void> {
    return signalServer(this.dir, server, signal);
  }

  onRemove(cleanUp: () => unknown): void {
    this.cleanUps.push(cleanUp);
  }

  /** Ends what the tests have attached to it, such as agents. */
  async detach(): Promise<void> {
    for (const cleanUp of this.cleanUps.splice(0).reverse()) await cleanUp();
  }

  async remove(): Promise<void> {
    await this.detach();
    await this.up?.stop('SIGKILL');
    await this.endLeftovers();
    rmSync(this.scratch, { recursive: true, force: true });
  }

  /** Nothing here is kept, so no guest is given time to shut down, and `down` is spared where no guest has run. */
  private async endLeftovers(): Promise<void> {
    const hosts = join(this.dir, 'hosts');
    const hasRuns = (host: string) => namesIn(join(hosts, host, 'runs')).length > 0;
    if (!namesIn(hosts).some(hasRuns)) return stopLeftovers(this.dir);
    for (const pid of guestPids(hosts)) signalIfAlive(pid, 'SIGKILL');
    const { status, stderr } = await this.cli('down');
    if (status !== 0) throw new Error(stderr);
  }
}

/** One cluster for all the tests of a file or a `describe`. */
export function sharedCluster(flags: readonly string[] = []): TestCluster {
  const cluster = new TestCluster(flags);
  beforeAll(() => cluster.start());
  afterAll(() => cluster.remove());
  return cluster;
}

/** The same, but each test finds it with no hosts, no instances and the default settings. That costs far less than a start. */
export function clearedCluster(): TestCluster {
  const cluster = sharedCluster();
  afterEach(async () => {
    const { api } = cluster;
    await cluster.detach();
    for (const { id } of (await api.get('/v1/hosts')).items) await api.delete(`/v1/hosts/${id}?force=true`);
    await api.post('/v1/bulk/destroy', { name: '*' });
    await api.patch('/v1/settings', DEFAULT_SETTINGS);
  });
  return cluster;
}

/** Gives a function that starts clusters which last for one test. */
export function clustersPerTest(): (flags?: readonly string[]) => Promise<TestCluster> {
  const clusters: TestCluster[] = [];
  afterEach(() => Promise.all(clusters.splice(0).map((cluster) => cluster.remove())));
  return (flags) => {
    const cluster = new TestCluster(flags);
    clusters.push(cluster);
    return cluster.start();
  };
}
