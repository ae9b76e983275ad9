import type { Socket } from 'node:net';
import { checkServerIdentity, type PeerCertificate } from 'node:tls';
import type { TlsOptions } from 'nats';

type Attempt = Readonly<{ servername: string; socket: Socket }>;

/**
 * The library gives Node no `servername` for a server that is named by its address, and Node then checks the certificate
 * against `localhost`. That refuses the right certificate, and takes another machine's. Node calls this check on the options
 * of the attempt, which have its socket.
 */
const BY_NAME_OR_ADDRESS = {
  checkServerIdentity(this: Attempt, _assumed: string, certificate: PeerCertificate): Error | undefined {
    return checkServerIdentity(this.servername || (this.socket.remoteAddress ?? ''), certificate);
  },
};

export const tlsOptionsOf = (ca: string | undefined): TlsOptions => ({ ...BY_NAME_OR_ADDRESS, ca });
