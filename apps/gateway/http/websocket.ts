import { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import websocket from '@fastify/websocket';
import type { FastifyInstance } from 'fastify';

/** A browser cannot set headers. It offers one of these subprotocols, and its token in base64url as a second one. */
const PROTOCOLS = ['drover', 'binary'];
const TOKEN_PROTOCOL = /(?:^|[ ,])drover\.bearer\.([\w-]+)/;

/** Node no longer times a connection that asks for an upgrade, and the plugin never answers one that was sent behind another request. */
const UPGRADE_TIMEOUT_MS = 20_000;

const OPTIONS = {
  /** A gateway that is stopping waits this long for a client that does not read. */
  closeTimeout: 3000,
  maxPayload: 2 ** 20,
  handleProtocols: (offered: Set<string>): string | false => PROTOCOLS.find((each) => offered.has(each)) ?? false,
};

const asksForWebSocket = ({ method, headers }: IncomingMessage): boolean =>
  method === 'GET' && headers.upgrade?.toLowerCase() === 'websocket';

/** Node reads no body of a request that it takes for an upgrade, and some clients offer HTTP/2 with every request. */
export class WebSocketAwareRequest extends IncomingMessage {
  declare private offersUpgrade: boolean | null;

  get upgrade(): boolean {
    return this.offersUpgrade === true && (this.method === 'CONNECT' || asksForWebSocket(this));
  }

  set upgrade(offered: boolean | null) {
    this.offersUpgrade = offered;
  }
}

/** Its hooks must come before any that refuses a request, or it leaves the refused connection open. */
export function enableWebSockets(fastify: FastifyInstance): void {
  void fastify.register(websocket, { options: OPTIONS });
  fastify.addHook('onRequest', (request, reply, done) => {
    if (request.ws) reply.raw.shouldKeepAlive = false;
    done();
  });
  fastify.server.on('upgrade', (_request, socket: Socket) => {
    socket.setTimeout(UPGRADE_TIMEOUT_MS, () => socket.destroy());
  });
}

export function tokenOfWebSocket({ headers }: IncomingMessage): string | undefined {
  const [, encoded] = TOKEN_PROTOCOL.exec(headers['sec-websocket-protocol'] ?? '') ?? [];
  return encoded && Buffer.from(encoded, 'base64url').toString();
}
