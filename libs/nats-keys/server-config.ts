import { type NatsKeys, subjectOf } from './authority';

/** A server's place among several. */
export type ServerCluster = Readonly<{
  /** Its own name, which no other server of the cluster has. */
  name: string;
  /** Where it listens for the others. */
  port: number;
  /** Every server's `host:port` for that. It may include its own. */
  peers: readonly string[];
  /** A server that joins hears everything, so it must show this, which makes the configuration a secret. */
  password: string;
  /** With `tls`, the authority of the peers' certificates, where the system does not know it. */
  caFile?: string | undefined;
}>;

export type ServerSite = Readonly<{
  host: string;
  port: number;
  /** Where it keeps its streams and the accounts' records. */
  folder: string;
  tls?: Readonly<{ certFile: string; keyFile: string }> | undefined;
  cluster?: ServerCluster | undefined;
}>;

const ROUTE_USER = 'route';

function clusterBlockOf({ host, tls }: ServerSite, { name, port, peers, password, caFile }: ServerCluster): object {
  return {
    server_name: name,
    cluster: {
      name: 'drover',
      host,
      port,
      // Clients are given every server's address. Those that the servers see may be unreachable, or in no certificate.
      no_advertise: true,
      authorization: { user: ROUTE_USER, password, timeout: 10 },
      routes: peers.map((peer) => `nats://${ROUTE_USER}:${encodeURIComponent(password)}@${peer}`),
      ...(tls && { tls: { cert_file: tls.certFile, key_file: tls.keyFile, ca_file: caFile, timeout: 10 } }),
    },
  };
}

/** A configuration for nats-server, which reads JSON too. Without `cluster` it holds no secret. */
export function serverConfigOf({ operator, services, readers, systemJwt }: NatsKeys, site: ServerSite): object {
  const { host, port, folder, tls, cluster } = site;
  return {
    host,
    port,
    jetstream: { store_dir: folder },
    // The defaults of 2 s turn away honest clients on a busy machine.
    authorization: { timeout: 10 },
    ...(tls && { tls: { cert_file: tls.certFile, key_file: tls.keyFile, timeout: 10 } }),
    ...(cluster && clusterBlockOf(site, cluster)),
    operator: operator.jwt,
    system_account: subjectOf(systemJwt),
    resolver: { type: 'full', dir: `${folder}/accounts` },
    resolver_preload: Object.fromEntries([systemJwt, services.jwt, readers.jwt].map((jwt) => [subjectOf(jwt), jwt])),
  };
}
