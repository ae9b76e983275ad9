import { FastifyAdapter } from '@nestjs/platform-fastify';
import type { FastifyReply, FastifyRequest } from 'fastify';
import type { GatewayOptions } from '../shared/options';
import { HANDSHAKE_TIMEOUT_MS, HEADER_LIMITS, MAX_CONNECTIONS } from './admission';
import { disableBodyParser } from './body';
import { streamLongLists } from './long-lists';
import { ApiProblem, sendProblem } from './problems';
import { enableWebSockets, WebSocketAwareRequest } from './websocket';

export function createAdapter({ tls }: GatewayOptions): FastifyAdapter {
  const http = { IncomingMessage: WebSocketAwareRequest, ...HEADER_LIMITS };
  // A host that joins picks the pinned authority out of the chain.
  const identity = tls && { key: tls.key, cert: `${tls.cert}\n${tls.ca ?? ''}` };
  const adapter = new FastifyAdapter({
    ...(identity ? { https: { ...http, ...identity, handshakeTimeout: HANDSHAKE_TIMEOUT_MS } } : { http }),
    forceCloseConnections: true,
    skipMiddie: true,
    routerOptions: { maxParamLength: 4096 },
    frameworkErrors: (error: Error, { raw }: FastifyRequest, reply: FastifyReply) => {
      // No hook runs for a bad URL, so nothing else would close a connection that asked for an upgrade.
      if (raw.headers.upgrade) reply.header('connection', 'close').raw.once('finish', () => raw.socket.destroy());
      sendProblem(reply, new ApiProblem('invalid', error.message));
    },
  });
  const fastify = adapter.getInstance();
  fastify.server.maxConnections = MAX_CONNECTIONS;
  enableWebSockets(fastify);
  disableBodyParser(fastify);
  streamLongLists(fastify);
  return adapter;
}
