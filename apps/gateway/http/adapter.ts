// All that happens to a request before its controller: who is asking, how fresh the answer must be, and its body.
import { FastifyAdapter } from '@nestjs/platform-fastify';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { HEADERS, type Route, routes } from '#libs/contract';
import type { Replica } from '#libs/event-log';
import { messageOf } from '#libs/runtime';
import { hashOf } from '../secrets';
import { authenticate } from './authenticate';
import { ApiProblem, MAX_BODY_BYTES, sendProblem } from './problems';
import { routeUpgrades, WebSocketAwareRequest } from './websocket';

declare module 'fastify' {
  interface FastifyRequest {
    /** The user or host whose token it carries. */
    actor: string;
  }
}

const CATCH_UP_MS = 5000;

const routesByPath = new Map<string, Route>(
  Object.values(routes).map((route) => [`${route.method} ${route.path}`, route]),
);

const utf8 = new TextDecoder('utf-8', { fatal: true });

export function createAdapter(replica: Replica, adminToken: string): FastifyAdapter {
  const adapter = new FastifyAdapter({
    bodyLimit: MAX_BODY_BYTES,
    http: { IncomingMessage: WebSocketAwareRequest },
    forceCloseConnections: true,
    routerOptions: { maxParamLength: 4096 },
    frameworkErrors: (error: Error, _request: FastifyRequest, reply: FastifyReply) =>
      sendProblem(reply, new ApiProblem('invalid', error.message)),
  });
  const fastify = adapter.getInstance();
  const adminHash = hashOf(adminToken);

  routeUpgrades(fastify.server);
  fastify.decorateRequest('actor', '');
  fastify.addHook('onRequest', async (request, reply) => {
    const path = request.routeOptions.url ?? request.url;
    if (!path.startsWith('/v1/')) return;
    const route = routesByPath.get(`${request.method} ${path}`);
    if (route?.access !== 'anyone') request.actor = authenticate(request, route, adminHash, replica.cluster);
    await awaitPosition(request, replica);
    reply.header(HEADERS.position, replica.cluster.position);
    // The route says what its body is. People forget the header, and curl then claims to send a form.
    request.headers['content-type'] = route?.body === 'bytes' ? 'application/octet-stream' : 'application/json';
  });

  fastify.removeAllContentTypeParsers();
  fastify.addContentTypeParser('application/octet-stream', (_request, stream, done) => done(null, stream));
  fastify.addContentTypeParser('application/json', { parseAs: 'buffer' }, (_request, bytes: Buffer, done) => {
    try {
      done(null, bytes.length === 0 ? undefined : JSON.parse(utf8.decode(bytes)));
    } catch (error) {
      done(new ApiProblem('invalid', `body: is not JSON in UTF-8 (${messageOf(error).toWellFormed()})`, 'body'));
    }
  });
  return adapter;
}

async function awaitPosition({ headers }: FastifyRequest, replica: Replica): Promise<void> {
  const asked = String(headers[HEADERS.minPosition] ?? 0);
  if (!/^\d{1,15}$/.test(asked))
    throw new ApiProblem('invalid', 'Drover-Min-Position: must be a position', 'Drover-Min-Position');
  if (await replica.reach(Math.max(1, Number(asked)), CATCH_UP_MS)) return;
  const { position } = replica.cluster;
  const cause =
    position === 0 ? 'no cluster-manager has begun the log' : `this gateway is at ${position}, not yet ${asked}`;
  throw new ApiProblem('unavailable', cause);
}
