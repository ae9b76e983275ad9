// Every connection to Postgres is made here, and only to a server that is not in recovery: a replica would take a
// standby's lag for a log that has lost its end.
//
// Of several servers, each is watched. A promotion starts a higher timeline, so the primary is the server with the highest.
// That needs no verdict on whether the old one is dead, frozen or merely slow, and never leads back to it when it wakes.
import { Client, type ClientBase, type ClientConfig, TypeOverrides, types } from 'pg';
import { codeOf, Failure, type Logger, messageOf, pause } from '#libs/runtime';
import { serverUrlsOf } from './server-urls';

const WATCH_PERIOD_MS = 500;
const WATCH_TIMEOUT_MS = 4000;

/** The name of a WAL file starts with its timeline, in hex. Any role may ask for it. */
const TIMELINE = `SELECT CASE WHEN NOT pg_is_in_recovery() THEN left(pg_walfile_name(pg_current_wal_lsn()), 8) END AS hex`;

const STANDBY = 'the server is a standby';

type Server = Readonly<{ url: string; timeline: number }>;

const hangUp = (client: Client): void => void client.connection.stream.destroy();

/** A standby has none. */
async function timelineOf(client: ClientBase): Promise<number | undefined> {
  const hex = (await client.query<{ hex: string | null }>(TIMELINE)).rows[0]?.hex;
  return hex ? parseInt(hex, 16) : undefined;
}

async function requirePrimary(client: ClientBase): Promise<void> {
  if ((await timelineOf(client)) === undefined) throw new Error(STANDBY);
}

/** Asks one server again and again, on one connection while that lasts. */
class ServerProbe {
  private client: Client | undefined;

  constructor(readonly url: string) {}

  /** Rejects unless it is a primary. */
  async ask(): Promise<Server> {
    let timeline: number | undefined;
    try {
      timeline = await timelineOf(this.client ?? (await this.connect()));
    } catch (error) {
      this.close();
      throw error;
    }
    if (timeline === undefined) throw new Error(STANDBY);
    return { url: this.url, timeline };
  }

  close(): void {
    if (this.client) hangUp(this.client);
    this.client = undefined;
  }

  private async connect(): Promise<Client> {
    const limits = { connectionTimeoutMillis: WATCH_TIMEOUT_MS, query_timeout: WATCH_TIMEOUT_MS };
    const client = new Client({ connectionString: this.url, application_name: 'drover-lookout', ...limits });
    this.client = client;
    // The query reports it.
    client.on('error', () => undefined);
    await client.connect();
    return client;
  }
}

export class Primary {
  private readonly clients = new Set<Client>();
  private readonly closing = new AbortController();
  private isAnswering = true;

  private constructor(
    private server: Server,
    private readonly probes: readonly ServerProbe[],
    private readonly logger: Logger,
  ) {
    for (const probe of probes) void this.watch(probe);
  }

  static async find(url: string, logger: Logger): Promise<Primary> {
    const urls = serverUrlsOf(url) ?? [url];
    if (urls.length === 1) return new Primary({ url, timeline: 0 }, [], logger);
    const probes = urls.map((each) => new ServerProbe(each));
    const answers = await Promise.allSettled(probes.map((probe) => probe.ask()));
    const primaries = answers.flatMap((answer) => (answer.status === 'fulfilled' ? answer.value : []));
    const [newest] = primaries.toSorted((a, b) => b.timeline - a.timeline);
    if (newest) return new Primary(newest, probes, logger);
    for (const probe of probes) probe.close();
    const errors = answers.flatMap((answer): unknown[] => (answer.status === 'rejected' ? [answer.reason] : []));
    const causes = errors.map(
      (error, index) => `${hostOf(urls[index] ?? url)}: ${messageOf(error) || (codeOf(error) ?? '')}`,
    );
    // A wrong password is as wrong on the next try.
    const code = errors.map(codeOf).find((each) => each?.startsWith('28') === true || each === '3D000');
    throw Object.assign(new Failure(`no server is the primary (${causes.join('; ')})`), { code });
  }

  /** Of the one server that is the primary just now. */
  get url(): string {
    return this.server.url;
  }

  /** Makes a pool's connections as `connect` makes its own. */
  get poolConfig(): Readonly<{ Client: new (config?: ClientConfig) => Client; onConnect: typeof requirePrimary }> {
    const urlNow = (): string => this.url;
    const track = (client: Client): void => this.track(client);
    class PooledClient extends Client {
      constructor(config?: ClientConfig) {
        super({ ...config, connectionString: urlNow() });
        track(this);
      }
    }
    return { Client: PooledClient, onConnect: requirePrimary };
  }

  /** The connection is cut when another server becomes the primary. It reads a `bigint` as a number. */
  async connect(config: ClientConfig): Promise<Client> {
    const numbers = new TypeOverrides();
    numbers.setTypeParser(types.builtins.INT8, Number);
    const client = new Client({ ...config, types: numbers, connectionString: this.url });
    this.track(client);
    try {
      await client.connect();
      await requirePrimary(client);
      return client;
    } catch (error) {
      hangUp(client);
      throw error;
    }
  }

  /** Ends the watch. Each connection is for its user to close. */
  close(): void {
    this.closing.abort();
    for (const probe of this.probes) probe.close();
  }

  private track(client: Client): void {
    this.clients.add(client);
    // The next query reports an error.
    client.on('error', () => undefined).once('end', () => this.clients.delete(client));
  }

  private async watch(probe: ServerProbe): Promise<void> {
    const { signal } = this.closing;
    while (!signal.aborted) {
      const found = await probe.ask().catch(() => undefined);
      if (probe.url === this.url) {
        this.isAnswering = found !== undefined;
        this.server = found ?? this.server;
      } else if (found && this.isOutrankedBy(found)) this.moveTo(found);
      await pause(WATCH_PERIOD_MS, signal);
    }
  }

  /** The same timeline at another address is the same data, as when a disk has moved to another machine. */
  private isOutrankedBy({ timeline }: Server): boolean {
    return timeline > this.server.timeline || (timeline === this.server.timeline && !this.isAnswering);
  }

  private moveTo(server: Server): void {
    this.server = server;
    this.isAnswering = true;
    this.logger.warn({ server: hostOf(server.url), timeline: server.timeline }, 'Postgres has a new primary');
    for (const client of this.clients) hangUp(client);
  }
}

const hostOf = (url: string): string => new URL(url).host;
