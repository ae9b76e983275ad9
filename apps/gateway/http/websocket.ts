// A request for a WebSocket goes through the router like any other, so it is authenticated, and refused, in the same way.
import { IncomingMessage, type Server, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { type ServerOptions, type WebSocket, WebSocketServer } from 'ws';
import { invalid } from './problems';
import type { Exchange } from './serve';

/** A browser cannot set headers. It offers this subprotocol, and its token in base64url as a second one. */
const PROTOCOL = 'drover';
const TOKEN_PROTOCOL = /(?:^|[ ,])drover\.bearer\.([\w-]+)/;

const MAX_MESSAGE_BYTES = 2 ** 20;

/** A gateway that is stopping waits this long for a client that does not read. */
const CLOSE_TIMEOUT_MS = 3000;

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

export function routeUpgrades(server: Server): void {
  server.on('upgrade', (request: IncomingMessage, socket: Socket, head: Buffer) => {
    socket.on('error', () => socket.destroy());
    if (head.length > 0) socket.unshift(head);
    const response = new ServerResponse(request);
    response.shouldKeepAlive = false;
    try {
      response.assignSocket(socket);
    } catch {
      // It was sent behind a request that is still being answered.
      socket.destroy();
      return;
    }
    socket.on('drain', () => response.emit('drain'));
    response.once('finish', () => socket.destroySoon());
    server.emit('request', request, response);
  });
}

export function tokenOfWebSocket({ headers }: IncomingMessage): string | undefined {
  const [, encoded] = TOKEN_PROTOCOL.exec(headers['sec-websocket-protocol'] ?? '') ?? [];
  return encoded && Buffer.from(encoded, 'base64url').toString();
}

const options: ServerOptions & Readonly<{ closeTimeout: number }> = {
  noServer: true,
  clientTracking: false,
  closeTimeout: CLOSE_TIMEOUT_MS,
  maxPayload: MAX_MESSAGE_BYTES,
  handleProtocols: (offered) => offered.has(PROTOCOL) && PROTOCOL,
};
const handshakes = new WebSocketServer(options);

export function requireWebSocket({ request: { raw } }: Exchange): void {
  if (raw instanceof WebSocketAwareRequest && raw.upgrade) return;
  throw invalid('Upgrade', 'this route speaks WebSocket alone, so it needs a client for that');
}

/** Takes the connection from the router. `use` is not called if the handshake is malformed. */
export function acceptWebSocket({ request, reply }: Exchange, use: (socket: WebSocket) => void): void {
  reply.hijack();
  handshakes.handleUpgrade(request.raw, request.raw.socket, Buffer.alloc(0), use);
}
