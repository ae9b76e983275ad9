import type { Client } from 'pg';
import { DataSource, type QueryRunner } from 'typeorm';
import { codeOf, connectWithRetry, Failure, type Logger, messageOf } from '#libs/runtime';
import { migrations } from '#migrations';
import { Primary } from './primary';
import { PROJECTION_ENTITIES } from './projections/tables';

/** Keys of advisory locks. The high bytes spell "drov". */
export const LOCKS = {
  writer: 0x64726f76_01,
  migrations: 0x64726f76_02,
  projector: 0x64726f76_03,
  relay: 0x64726f76_10,
  usage: 0x64726f76_04,
  erasure: 0x64726f76_05,
} as const;

/**
 * Postgres gives up on a statement before the client does, so a connection is never left in the middle of one. It also
 * ends a transaction whose process has frozen, which would otherwise keep its locks.
 */
export const TIMEOUTS = {
  connectionTimeoutMillis: 4000,
  statement_timeout: 25_000,
  query_timeout: 30_000,
  idle_in_transaction_session_timeout: 10_000,
  keepAlive: true,
} as const;

/** A query failed. Unlike the driver's own error it holds no parameters, which may be secret. */
export class DatabaseError extends Error {
  readonly code: string | undefined;

  constructor(error: unknown) {
    super(`Postgres: ${messageOf(error) || (codeOf(error) ?? 'no answer')}`);
    this.code = codeOf(error);
  }
}

export const asDatabaseError = (error: unknown): never => {
  throw new DatabaseError(error);
};

export interface Sql {
  query<Row>(text: string, parameters?: unknown[]): Promise<Row[]>;
}

export type Transaction = Sql & Readonly<{ runner: QueryRunner }>;

/** A connection that could not roll back may still be in its transaction, so the pool must not hand it out again. */
async function discard(runner: QueryRunner): Promise<void> {
  const client = (await runner.connect()) as Client;
  client.end().catch(() => undefined);
}

export class Database implements Sql {
  private constructor(
    readonly primary: Primary,
    readonly source: DataSource,
  ) {}

  /** Connects, and brings the log's schema up to date. */
  static async open(url: string, logger: Logger): Promise<Database> {
    const database = await connectWithRetry('Postgres', logger, () => Database.connect(url, logger));
    await database.migrate().catch(async (error: unknown) => {
      await database.close();
      throw error instanceof Failure ? error : new Failure(`Cannot prepare the database: ${messageOf(error)}`);
    });
    return database;
  }

  private static async connect(url: string, logger: Logger): Promise<Database> {
    const primary = await Primary.find(url, logger);
    try {
      const source = new DataSource({
        type: 'postgres',
        url: primary.url,
        applicationName: 'drover',
        entities: PROJECTION_ENTITIES,
        migrations,
        poolSize: 4,
        parseInt8: true,
        installExtensions: false,
        extra: { ...TIMEOUTS, ...primary.poolConfig },
        poolErrorHandler: (error: unknown) => logger.debug({ cause: messageOf(error) }, 'lost an idle connection'),
      });
      return new Database(primary, await source.initialize());
    } catch (error) {
      primary.close();
      throw error;
    }
  }

  query<Row>(text: string, parameters?: unknown[]): Promise<Row[]> {
    return this.source.query<Row[]>(text, parameters).catch(asDatabaseError);
  }

  async transaction<T>(
    isolation: 'READ COMMITTED' | 'REPEATABLE READ',
    work: (sql: Transaction) => Promise<T>,
  ): Promise<T> {
    const runner = this.source.createQueryRunner();
    const query = <Row>(text: string, parameters?: unknown[]): Promise<Row[]> =>
      runner.manager.query<Row[]>(text, parameters).catch(asDatabaseError);
    try {
      await runner.startTransaction(isolation).catch(asDatabaseError);
      const result = await work({ runner, query });
      await runner.commitTransaction().catch(asDatabaseError);
      return result;
    } catch (error) {
      if (runner.isTransactionActive) await runner.rollbackTransaction().catch(() => discard(runner));
      throw error;
    } finally {
      await runner.release();
    }
  }

  close(): Promise<void> {
    this.primary.close();
    return this.source.destroy();
  }

  /** Services start together, so they take turns. */
  private migrate(): Promise<void> {
    return this.transaction('READ COMMITTED', async (sql) => {
      await sql.query('SELECT pg_advisory_xact_lock($1)', [LOCKS.migrations]);
      await sql.query('SET LOCAL idle_in_transaction_session_timeout = 0');
      await this.source.runMigrations({ transaction: 'all' });
      const known = migrations.map(({ name }) => name);
      const [newer] = await sql.query<{ name: string }>('SELECT name FROM migrations WHERE name <> ALL ($1)', [known]);
      if (newer) throw new Failure(`The database was changed by a newer drover (${newer.name}). Upgrade this one.`);
    });
  }
}
