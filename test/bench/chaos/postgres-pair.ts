// Two Postgres servers over TLS, of which one is the other's synchronous standby.
import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { chmod, chown, mkdir, realpath, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { Client } from 'pg';
import { createAuthority, issueCertificate } from '#libs/certificates';
import { type Account, requireProgram } from '#libs/runtime';
import { choosePort, LOOPBACK } from '../../../apps/launcher/backing/ports';
import { settleOwner } from '../../../apps/launcher/backing/postgres-data';
import { awaited, Member } from './member';

export type PostgresServer = Readonly<{ member: Member; port: number; data: string }>;

type Site = Readonly<{ folder: string; programs: string; password: string; account: Account | undefined }>;

async function prepare(dir: string): Promise<Site> {
  const [folder, password] = [join(dir, 'postgres'), randomBytes(16).toString('hex')];
  // Under root the servers run as another user, who has to pass through.
  await chmod(dir, 0o711);
  await mkdir(folder, { mode: 0o700 });
  const account = await settleOwner({ folder });
  const authority = await createAuthority();
  const { cert, key } = await issueCertificate(authority, [LOOPBACK]);
  for (const [name, text] of Object.entries({ password, 'ca.pem': authority.cert, cert, key })) {
    await writeFile(join(folder, name), text, { mode: 0o600 });
    if (account) await chown(join(folder, name), account.uid, account.gid);
  }
  return { folder, password, account, programs: dirname(await realpath(requireProgram('postgres'))) };
}

async function serverOf(name: string, dir: string, { folder, programs, account }: Site): Promise<PostgresServer> {
  const [port, data] = [await choosePort(), join(folder, name)];
  const settings = Object.entries({
    port,
    listen_addresses: LOOPBACK,
    unix_socket_directories: '',
    shared_buffers: '16MB',
    dynamic_shared_memory_type: 'mmap',
    wal_keep_size: '128MB',
    wal_retrieve_retry_interval: '200ms',
    ssl: 'on',
    ssl_cert_file: join(folder, 'cert'),
    ssl_key_file: join(folder, 'key'),
  }).map(([setting, value]) => `--${setting}=${value}`);
  return { port, data, member: new Member(name, dir, [join(programs, 'postgres'), '-D', data, ...settings], account) };
}

export class PostgresPair {
  private constructor(
    private readonly site: Site,
    public primary: PostgresServer,
    public standby: PostgresServer,
  ) {}

  static async plan(dir: string): Promise<PostgresPair> {
    const site = await prepare(dir);
    return new PostgresPair(site, await serverOf('postgres-1', dir, site), await serverOf('postgres-2', dir, site));
  }

  get members(): Member[] {
    return [this.primary.member, this.standby.member];
  }

  urlOf(...servers: readonly PostgresServer[]): string {
    const hosts = servers.map(({ port }) => `${LOOPBACK}:${port}`).join(',');
    const tls = `sslmode=verify-full&sslrootcert=${encodeURIComponent(join(this.site.folder, 'ca.pem'))}`;
    return `postgres://drover:${this.site.password}@${hosts}/postgres?${tls}`;
  }

  async start(): Promise<void> {
    const login = ['--username=drover', `--pwfile=${join(this.site.folder, 'password')}`, '--auth=scram-sha-256'];
    await this.run('initdb', '-D', this.primary.data, ...login, '--encoding=UTF8', '--locale=C', '--no-sync');
    this.primary.member.start();
    await this.primary.member.prints('ready to accept connections');
    await this.makeStandby();
  }

  /** The other server is left as it is, and the new primary commits alone until `makeStandby`. */
  async promote(): Promise<void> {
    [this.primary, this.standby] = [this.standby, this.primary];
    await this.awaitStandbys('');
    await this.sql('SELECT pg_promote()');
  }

  /** Replaces the server that is not the primary with a fresh copy. */
  async makeStandby(): Promise<void> {
    const { member, data } = this.standby;
    await member.kill();
    await rm(data, { recursive: true, force: true });
    const source = ['-h', LOOPBACK, '-p', String(this.primary.port), '-U', 'drover'];
    await this.run('pg_basebackup', ...source, '-D', data, '--write-recovery-conf', '--checkpoint=fast', '--no-sync');
    member.start();
    await this.awaitStandbys('*');
    await this.inStep();
  }

  inStep(): Promise<void> {
    const query = `SELECT FROM pg_stat_replication WHERE sync_state = 'sync' AND state = 'streaming'`;
    return awaited('a synchronous standby', async () => (await this.sql(query)) > 0);
  }

  /** Runs on the primary, and gives the number of rows. */
  async sql(text: string): Promise<number> {
    const client = new Client(this.urlOf(this.primary)).on('error', () => undefined);
    await client.connect();
    return (await client.query(text).finally(() => client.end())).rows.length;
  }

  private async awaitStandbys(names: '' | '*'): Promise<void> {
    await this.sql(`ALTER SYSTEM SET synchronous_standby_names = '${names}'`);
    await this.sql('SELECT pg_reload_conf()');
  }

  private async run(program: string, ...args: string[]): Promise<void> {
    const { programs, account, password } = this.site;
    const env = { PGPASSWORD: password, PGSSLMODE: 'disable' };
    await promisify(execFile)(join(programs, program), args, { ...account, cwd: '/', env });
  }
}
