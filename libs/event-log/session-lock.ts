import type { Client } from 'pg';
import { asDatabaseError, TIMEOUTS } from './database';
import type { Primary } from './primary';

/** Postgres ends the session after this long without a query, so a frozen process cannot keep the lock. */
const IDLE_LIMIT_MS = 10_000;

/** An advisory lock on a connection of its own. It may be lost at any moment, so it saves work and guarantees nothing. */
export class SessionLock {
  private isHeld = false;

  private constructor(
    private readonly client: Client,
    private readonly key: number,
  ) {}

  static async connect(primary: Primary, key: number): Promise<SessionLock> {
    const options = `-c idle_session_timeout=${IDLE_LIMIT_MS}`;
    const client = await primary
      .connect({ application_name: 'drover-lock', options, ...TIMEOUTS })
      .catch(asDatabaseError);
    return new SessionLock(client, key);
  }

  /** Takes it if it is free, and says whether it is held. Call this every few seconds. It throws once the lock is lost. */
  async hold(): Promise<boolean> {
    const { rows } = await this.client
      .query<{ held: boolean }>('SELECT CASE WHEN $1 THEN true ELSE pg_try_advisory_lock($2) END AS held', [
        this.isHeld,
        this.key,
      ])
      .catch(asDatabaseError);
    return (this.isHeld = rows[0]?.held === true);
  }

  /** Does not wait: the server may be the reason for closing. */
  close(): void {
    this.client.end().catch(() => undefined);
  }
}
