import type { Client, ClientConfig } from 'pg';
import { asDatabaseError, LOCKS, type Sql, TIMEOUTS } from './database';
import type { Primary } from './primary';

/** For a query, and for a reader that has stopped reading. */
const SCAN_TIMEOUT_MS = 600_000;

/** One that is no part of the pool, so that it can hold a lock for as long as it lasts. */
export class Connection implements Sql {
  private constructor(private readonly client: Client) {}

  /** Postgres ends the session after `idleLimitMs` without a query, so a frozen process cannot keep its locks. */
  static async open(primary: Primary, idleLimitMs: number, config: ClientConfig): Promise<Connection> {
    const options = `-c idle_session_timeout=${idleLimitMs}`;
    return new Connection(await primary.connect({ ...TIMEOUTS, options, ...config }).catch(asDatabaseError));
  }

  async query<Row>(text: string, parameters?: unknown[]): Promise<Row[]> {
    return (await this.client.query(text, parameters).catch(asDatabaseError)).rows as Row[];
  }

  /** Does not wait: the server may be the reason for closing. */
  close(): void {
    this.client.end().catch(() => undefined);
  }
}

/**
 * For reading the whole log. While it lasts no secret is erased, so what was live at some position after it opened still
 * has its secrets when the reader gets to them.
 */
export async function connectForScan(primary: Primary, name: string): Promise<Connection> {
  const config = { application_name: name, statement_timeout: SCAN_TIMEOUT_MS, query_timeout: SCAN_TIMEOUT_MS };
  const connection = await Connection.open(primary, SCAN_TIMEOUT_MS, config);
  await connection.query('SELECT pg_advisory_lock_shared($1)', [LOCKS.erasure]).catch((error: unknown) => {
    connection.close();
    throw error;
  });
  return connection;
}
