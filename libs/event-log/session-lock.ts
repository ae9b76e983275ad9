import { Connection } from './connection';
import type { Primary } from './primary';

const IDLE_LIMIT_MS = 10_000;

/** An advisory lock on a connection of its own. It may be lost at any moment, so it saves work and guarantees nothing. */
export class SessionLock {
  private isHeld = false;

  private constructor(
    private readonly connection: Connection,
    private readonly key: number,
  ) {}

  static async connect(primary: Primary, key: number): Promise<SessionLock> {
    return new SessionLock(await Connection.open(primary, IDLE_LIMIT_MS, { application_name: 'drover-lock' }), key);
  }

  /** Takes it if it is free, and says whether it is held. Call this every few seconds. It throws once the lock is lost. */
  async hold(): Promise<boolean> {
    const select = 'SELECT CASE WHEN $1 THEN true ELSE pg_try_advisory_lock($2) END AS held';
    const [row] = await this.connection.query<{ held: boolean }>(select, [this.isHeld, this.key]);
    return (this.isHeld = row?.held === true);
  }

  close(): void {
    this.connection.close();
  }
}
