import { createHash, X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { isIP } from 'node:net';
import { connect, type DetailedPeerCertificate } from 'node:tls';
import { UnreachableError } from './errors';

const TIMEOUT_MS = 10_000;

/** Stands for a certificate in a join token, or on a command line. */
export const pinOf = (certificate: string | Buffer): string =>
  createHash('sha256').update(new X509Certificate(certificate).raw).digest('hex');

/** The certificates that a server shows, its own first. None of them has been checked. */
export async function chainAt(url: string): Promise<Buffer[]> {
  const { hostname, port } = new URL(url);
  const host = hostname.replace(/^\[|\]$/g, '');
  const socket = connect({
    host,
    port: Number(port || 443),
    servername: isIP(host) ? undefined : host,
    rejectUnauthorized: false,
  });
  try {
    await once(socket, 'secureConnect', { signal: AbortSignal.timeout(TIMEOUT_MS) });
    const chain = new Set<Partial<DetailedPeerCertificate>>([socket.getPeerCertificate(true)]);
    for (const { issuerCertificate } of chain) if (issuerCertificate) chain.add(issuerCertificate);
    return [...chain].flatMap(({ raw }) => raw ?? []);
  } catch (error) {
    const cause = error instanceof Error ? error.message : '';
    throw new UnreachableError(url, `no TLS handshake came about (${cause})`, false);
  } finally {
    socket.destroy();
  }
}

/**
 * Gives the pinned authority's certificate, from among those that the server shows. Nothing is sent, and the server is not
 * trusted for having it: the next connection has to pass against that authority alone.
 */
export async function fetchPinnedCa(url: string, pin: string): Promise<string> {
  const pinned = (await chainAt(url)).find((certificate) => pinOf(certificate) === pin);
  if (pinned) return new X509Certificate(pinned).toString();
  const reason = 'its certificate is not from the authority that is pinned';
  throw new UnreachableError(url, reason, false, 'bad-certificate');
}
