import { type NatsKeys, subjectOf } from './authority';

export type ServerSite = Readonly<{
  host: string;
  port: number;
  /** Where it keeps its streams and the accounts' records. */
  folder: string;
  tls?: Readonly<{ certFile: string; keyFile: string }> | undefined;
}>;

/** A configuration for nats-server, which reads JSON too. It holds no secret. */
export function serverConfigOf(
  { operator, account, systemJwt }: NatsKeys,
  { host, port, folder, tls }: ServerSite,
): object {
  return {
    host,
    port,
    jetstream: { store_dir: folder },
    // The defaults of 2 s turn away honest clients on a busy machine.
    authorization: { timeout: 10 },
    ...(tls && { tls: { cert_file: tls.certFile, key_file: tls.keyFile, timeout: 10 } }),
    operator: operator.jwt,
    system_account: subjectOf(systemJwt),
    resolver: { type: 'full', dir: `${folder}/accounts` },
    resolver_preload: Object.fromEntries([systemJwt, account.jwt].map((jwt) => [subjectOf(jwt), jwt])),
  };
}
