// The control machines of a cluster, and the settings that follow from them.
import { join } from 'node:path';
import { z } from 'zod';
import { type NatsKeys, serverConfigOf } from '#libs/nats-keys';
import { Failure, formatAddress } from '#libs/runtime';

const GATEWAY_PORT = 7470;
const POSTGRES_PORT = 5432;
const NATS_PORT = 4222;
const NATS_ROUTE_PORT = 6222;

export const FILES = {
  site: 'site.json',
  environment: 'drover.env',
  caCert: 'ca.pem',
  cert: 'server.pem',
  key: 'server.key',
  natsKeys: 'nats-keys.json',
  natsCreds: 'nats.creds',
  routePassword: 'nats-route-password',
  adminToken: 'admin-token',
  postgresPassword: 'postgres-password',
} as const;

export const natsFileOf = (name: string): string => `nats-${name}.conf`;

const hostName = z.string().regex(/^[a-z\d:][a-z\d.:-]*$/i, 'expected a host name or an IP address');

/** Each of `names` runs a nats-server. `aliases` are only in the certificate. */
export const siteSchema = z.object({
  names: z.tuple([hostName], hostName),
  aliases: z.array(hostName),
  database: hostName,
  dataDir: z.string(),
  sharedDir: z.string().optional(),
  caKey: z.string().optional(),
});

export type Site = z.infer<typeof siteSchema>;

export type SiteOptions = Partial<Omit<Site, 'names' | 'aliases'> & Record<'names' | 'aliases', readonly string[]>>;

const distinct = (names: readonly string[]): string[] => [...new Set(names.map((name) => name.toLowerCase()))];

/** What is not given stays as it was, so that a renewal cannot drop a name by oversight. */
export function siteOf(given: SiteOptions, earlier: Site | undefined): Site {
  const [first, ...others] = distinct(given.names ?? earlier?.names ?? []);
  if (first === undefined) throw new Failure('--name is needed: the name or address of each control machine.');
  if (others.length === 1) {
    throw new Failure(
      'Two NATS servers stop when either does. Give one --name or at least three, and --alias for a machine that runs no NATS.',
    );
  }
  const sharedDir = given.sharedDir ?? earlier?.sharedDir;
  if (others.length > 0 && sharedDir === undefined)
    throw new Failure('Several control machines need --shared-dir, where their gateways keep images.');
  return {
    names: [first, ...others],
    aliases: distinct(given.aliases ?? earlier?.aliases ?? []),
    database: given.database ?? earlier?.database ?? first,
    dataDir: given.dataDir ?? earlier?.dataDir ?? '/var/lib/drover',
    sharedDir,
    caKey: given.caKey ?? earlier?.caKey,
  };
}

/** Nothing but `init` reads it, so it may be where the services cannot. */
export const caKeyOf = (dir: string, { caKey }: Site): string => caKey ?? join(dir, 'ca.key');

export const certifiedNamesOf = ({ names, aliases, database }: Site): string[] =>
  distinct([...names, ...aliases, database, 'localhost', '127.0.0.1']);

export const gatewayUrlOf = ({ names: [host] }: Site): string =>
  `https://${formatAddress({ host, port: GATEWAY_PORT })}`;

export function natsConfigOf(dir: string, site: Site, name: string, keys: NatsKeys, password: string): object {
  const peers = site.names.map((host) => formatAddress({ host, port: NATS_ROUTE_PORT }));
  const cluster = { name, port: NATS_ROUTE_PORT, peers, password, caFile: join(dir, FILES.caCert) };
  return serverConfigOf(keys, {
    host: '0.0.0.0',
    port: NATS_PORT,
    folder: join(site.dataDir, 'nats'),
    tls: { certFile: join(dir, FILES.cert), keyFile: join(dir, FILES.key) },
    cluster: peers.length > 1 ? cluster : undefined,
  });
}

/** systemd, a shell and `node --env-file` agree on single quotes, but on no way to escape one. */
export function checkQuotable(path: string): void {
  if (/['\p{Cc}]/u.test(path))
    throw new Failure(`${JSON.stringify(path)} has a quote or a control character, which drover.env cannot hold.`);
}

export function environmentOf(dir: string, site: Site, adminToken: string, postgresPassword: string): string {
  const { names, database, dataDir, sharedDir } = site;
  const caFile = join(dir, FILES.caCert);
  const tls = `sslmode=verify-full&sslrootcert=${caFile.split('/').map(encodeURIComponent).join('/')}`;
  const postgres = formatAddress({ host: database, port: POSTGRES_PORT });
  const settings = {
    DROVER_DATABASE_URL: `postgres://drover:${postgresPassword}@${postgres}/drover?${tls}`,
    DROVER_NATS_URL: names.map((host) => `tls://${formatAddress({ host, port: NATS_PORT })}`).join(','),
    DROVER_NATS_CREDS: join(dir, FILES.natsCreds),
    DROVER_NATS_KEYS: join(dir, FILES.natsKeys),
    DROVER_CA_FILE: caFile,
    DROVER_TLS_CERT: join(dir, FILES.cert),
    DROVER_TLS_KEY: join(dir, FILES.key),
    DROVER_LISTEN: `0.0.0.0:${GATEWAY_PORT}`,
    DROVER_ADMIN_TOKEN: adminToken,
    DROVER_DIR: sharedDir === undefined ? dataDir : join(sharedDir, 'gateways'),
    ...(sharedDir !== undefined && { DROVER_SHARED_DIR: sharedDir }),
  };
  const lines = Object.entries(settings).map(([name, value]) => `${name}='${value}'\n`);
  return `# Each "drover init" writes this anew. Settings of your own belong in local.env.\n${lines.join('')}`;
}
