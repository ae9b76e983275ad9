import { once } from 'node:events';
import type { Socket } from 'node:net';
import { createServer, type TLSSocket } from 'node:tls';
import { z } from 'zod';
import { portSchema } from '#libs/control';
import { KEYED_TLS, logFailure, type Logger } from '#libs/runtime';

const HANDSHAKE_MS = 10_000;
const MAX_CONNECTIONS = 1024;

/** `close` ends its connections too. */
export type KeyedServer = Readonly<{ port: number; close(): void }>;

/** What a client that names some identity has to know, and what it then gets. */
export type Admission = Readonly<{ key: string; serve(socket: TLSSocket): void }>;

export type Admit = (identity: string) => Admission | undefined;

/** Listens for TLS with pre-shared keys. */
export async function listenWithKeys(
  { address, port, logger }: Readonly<{ address: string; port: number; logger: Logger }>,
  admit: Admit,
): Promise<KeyedServer> {
  const admissions = new WeakMap<TLSSocket, Admission>();
  const sockets = new Set<Socket>();
  const pskCallback = (socket: TLSSocket, identity: string): Buffer | null => {
    const admission = admit(identity);
    if (admission) admissions.set(socket, admission);
    return admission ? Buffer.from(admission.key, 'hex') : null;
  };
  const server = createServer({ ...KEYED_TLS, pskCallback, handshakeTimeout: HANDSHAKE_MS }, (socket) => {
    const admission = admissions.get(socket);
    socket.on('error', () => socket.destroy()).setNoDelay();
    if (admission) admission.serve(socket);
    else socket.destroy();
  });
  server.maxConnections = MAX_CONNECTIONS;
  server.on('tlsClientError', (_, socket) => socket.destroy());
  server.on('connection', (socket: Socket) => sockets.add(socket.on('close', () => sockets.delete(socket))));
  await once(server.listen(port, address), 'listening');
  server.on('error', logFailure(logger, 'cannot accept a connection')).unref();
  return {
    port: z.object({ port: portSchema }).parse(server.address()).port,
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
