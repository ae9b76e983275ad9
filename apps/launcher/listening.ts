// Where `drover up` listens, what others call it, and the certificate that it shows them.
import { X509Certificate } from 'node:crypto';
import { existsSync } from 'node:fs';
import { isIP } from 'node:net';
import { hostname, networkInterfaces } from 'node:os';
import { Failure, isLoopback, type ListenAddress, writeFileDurably } from '#libs/runtime';
import { layoutOf } from './layout';
import { fileAt, readCertificate, readServerCertificate, type ServerCertificate } from './own-certificate';

export type ListeningOptions = Readonly<{
  dir: string;
  listen: ListenAddress;
  advertise?: string;
  tls: boolean;
  tlsCert?: string;
  tlsKey?: string;
  tlsCa?: string;
  insecure: boolean;
}>;

/** The gateway and NATS both listen on `host`, and are reached at `name`. */
export type Listening = Readonly<{ host: string; name: string; tls?: ServerCertificate }>;

const isWildcard = (host: string): boolean => host === '0.0.0.0' || host === '::';

const ownAddresses = (): { address: string; internal: boolean; family: string }[] =>
  Object.values(networkInterfaces()).flatMap((addresses = []) =>
    addresses.filter(({ address }) => !/^fe80:/.test(address)),
  );

/** It touches nothing, so it can come ahead of all else. */
export function checkListening({ listen, tls, tlsCert, tlsKey, tlsCa, insecure }: ListeningOptions): void {
  if (!tlsCert !== !tlsKey || (tlsCa && !tlsCert))
    throw new Failure('A certificate of your own needs both --tls-cert and --tls-key.');
  if (isLoopback(listen) || tls || tlsCert || insecure) return;
  throw new Failure(
    `${listen.host} is beyond loopback, where tokens would travel in the clear. Pass --tls, or --insecure if you mean that.`,
  );
}

export async function listeningOf(options: ListeningOptions): Promise<Listening> {
  const { dir, listen, tlsCert, tlsKey, tlsCa } = options;
  const { host } = listen;
  const outer = ownAddresses().find(({ internal, family }) => !internal && family === 'IPv4')?.address ?? '127.0.0.1';
  const name = options.advertise ?? (isWildcard(host) ? outer : host);
  if (!tlsCert || !tlsKey) return { host, name, tls: options.tls ? await issue(dir, name) : undefined };
  const ca = tlsCa && readCertificate({ path: tlsCa, namedBy: '--tls-ca' });
  const cert = { path: tlsCert, namedBy: '--tls-cert' };
  const tls = readServerCertificate(cert, { path: tlsKey, namedBy: '--tls-key' }, ca);
  if (!covers(tls.cert, name))
    throw new Failure(`--tls-cert is not for ${name}. Pass one of its names as --advertise.`);
  return { host, name, tls };
}

function covers(cert: string, name: string): boolean {
  const leaf = new X509Certificate(cert);
  return (isIP(name) ? leaf.checkIP(name) : leaf.checkHost(name)) !== undefined;
}

/** The authority is kept, since hosts have pinned it. The certificate is new at each start. */
async function issue(dir: string, name: string): Promise<ServerCertificate> {
  const { createAuthority, issueCertificate } = await import('#libs/certificates');
  const { caCert, caKey } = layoutOf(dir);
  if (!existsSync(caCert)) {
    const { cert, key } = await createAuthority();
    await writeFileDurably(caKey, key);
    await writeFileDurably(caCert, cert);
  }
  const authority = readServerCertificate(fileAt(caCert), fileAt(caKey));
  const names = [name, hostname(), 'localhost', ...ownAddresses().map(({ address }) => address)];
  return { ...(await issueCertificate(authority, names)), ca: authority.cert };
}
