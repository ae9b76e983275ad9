import type { MigrationInterface, QueryRunner } from 'typeorm';

export class CreateLog1798156800000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      CREATE TABLE events (
        position bigint PRIMARY KEY CHECK (position > 0),
        stream text COLLATE "C" NOT NULL,
        version integer NOT NULL,
        type text NOT NULL,
        schema smallint NOT NULL,
        at timestamptz NOT NULL,
        actor text NOT NULL,
        command jsonb NOT NULL,
        -- As text it is written and read in a third of the time. It must still fit jsonb, which refuses some escapes.
        data json NOT NULL CHECK (strpos(data::text, chr(92) || 'u') = 0 OR data::jsonb IS NOT NULL),
        private jsonb,
        UNIQUE (stream, version)
      )`);
    await runner.query(`CREATE INDEX events_by_key ON events ((command ->> 'key')) WHERE command ? 'key'`);
  }

  down(): Promise<void> {
    return Promise.reject(new Error('The log is the only copy of the cluster, and is never dropped.'));
  }
}
