import { FastifyAdapter } from '@nestjs/platform-fastify';
import type { FastifyReply, FastifyRequest } from 'fastify';
import type { GatewayOptions } from '../shared/options';
import { HANDSHAKE_TIMEOUT_MS, HEADER_LIMITS, MAX_CONNECTIONS } from './admission';
import { parseBodies } from './body';
import { streamLongLists } from './long-lists';
import { ApiProblem, MAX_BODY_BYTES, sendProblem } from './problems';
import { enableWebSockets, WebSocketAwareRequest } from './websocket';

export function createAdapter({ tls }: GatewayOptions): FastifyAdapter {
  const http = { IncomingMessage: WebSocketAwareRequest, ...HEADER_LIMITS };
  // A host that joins picks the pinned authority out of the chain.
  const identity = tls && { key: tls.key, cert: `${tls.cert}\n${tls.ca ?? ''}` };
  const adapter = new FastifyAdapter({
    ...(identity ? { https: { ...http, ...identity, handshakeTimeout: HANDSHAKE_TIMEOUT_MS } } : { http }),
    bodyLimit: MAX_BODY_BYTES,
    forceCloseConnections: true,
    skipMiddie: true,
    routerOptions: { maxParamLength: 4096 },
    frameworkErrors: (error: Error, _request: FastifyRequest, reply: FastifyReply) =>
      sendProblem(reply, new ApiProblem('invalid', error.message)),
  });
  const fastify = adapter.getInstance();
  fastify.server.maxConnections = MAX_CONNECTIONS;
  enableWebSockets(fastify);
  parseBodies(fastify);
  streamLongLists(fastify);
  return adapter;
}
