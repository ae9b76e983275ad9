// All that happens to a request before its controller: who is asking, how fresh the answer must be, and its body.
import { FastifyAdapter } from '@nestjs/platform-fastify';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { allRoutes, HEADERS, type Route } from '#libs/contract';
import { etagOf } from '#libs/domain';
import type { Replica } from '#libs/event-log';
import { authenticate, authorize } from '../access/authenticate';
import type { Caller } from '../access/caller';
import { OpenRequests } from '../access/open-requests';
import type { GatewayOptions } from '../shared/options';
import { hashOf } from '../access/secrets';
import { Admission, HANDSHAKE_TIMEOUT_MS, HEADER_LIMITS, MAX_CONNECTIONS } from './admission';
import { shownBy } from './etags';
import { readJsonBody } from './json-body';
import { streamLongLists } from './long-lists';
import { ApiProblem, invalid, noSuchRoute, sendProblem } from './problems';
import { routeUpgrades, WebSocketAwareRequest } from './websocket';

declare module 'fastify' {
  interface FastifyRequest {
    /** Whose token it carries. A route that needs none has no caller. */
    caller: Caller;
  }
}

const CATCH_UP_MS = 5000;

const WITH_BODY = ['POST', 'PUT', 'PATCH', 'DELETE', 'OPTIONS'];

const routesByPath = new Map<string, Route[]>();
for (const [, route] of allRoutes) routesByPath.set(route.path, [...(routesByPath.get(route.path) ?? []), route]);

/** The actions of a table share one path in the router. */
export function routeOf({ method, params, routeOptions: { url = '' } }: FastifyRequest): Route | undefined {
  const hasVerb = typeof params === 'object' && params !== null && 'verb' in params;
  const path = hasVerb ? url.replace(':verb', () => String(params.verb)) : url;
  return routesByPath.get(path)?.find((route) => route.method === (method === 'HEAD' ? 'GET' : method));
}

export function createAdapter(replica: Replica, { adminToken, tls }: GatewayOptions): FastifyAdapter {
  const http = { IncomingMessage: WebSocketAwareRequest, ...HEADER_LIMITS };
  const adapter = new FastifyAdapter({
    // A host that joins picks the pinned authority out of the chain.
    ...(tls
      ? {
          https: {
            ...http,
            handshakeTimeout: HANDSHAKE_TIMEOUT_MS,
            key: tls.key,
            cert: `${tls.cert}\n${tls.ca ?? ''}`,
          },
        }
      : { http }),
    forceCloseConnections: true,
    skipMiddie: true,
    routerOptions: { maxParamLength: 4096 },
    frameworkErrors: (error: Error, _request: FastifyRequest, reply: FastifyReply) =>
      sendProblem(reply, new ApiProblem('invalid', error.message)),
  });
  const fastify = adapter.getInstance();
  routeUpgrades(fastify.server);
  fastify.server.maxConnections = MAX_CONNECTIONS;
  screenRequests(fastify, replica, hashOf(adminToken));
  streamLongLists(fastify);
  // Fastify's own way to read a body costs a twentieth of a create, so it is told that there are none.
  for (const method of WITH_BODY) fastify.addHttpMethod(method, { hasBody: false, overrideExisting: true });
  return adapter;
}

function screenRequests(fastify: FastifyInstance, replica: Replica, adminHash: string): void {
  const admission = new Admission();
  const open = new OpenRequests(replica);
  fastify.addHook('onClose', (_instance, done) => {
    open.close();
    done();
  });
  fastify.decorateRequest('caller');
  fastify.addHook('onRequest', async (request, reply) => {
    const route = routeOf(request);
    if (!(request.routeOptions.url ?? request.url).startsWith('/v1/') && (!route || route.access === 'anyone')) return;
    const identify = (): Caller | undefined => {
      if (route?.access === 'anyone') return undefined;
      const caller = authenticate(request, adminHash, replica.cluster);
      if (!route) throw noSuchRoute(request.method, request.url);
      authorize(caller, route);
      return caller;
    };
    // A token may be newer than this gateway's replica, or have been revoked, in what the caller asks it to wait for.
    await awaitPosition(request, replica, admission).catch((error: unknown) => {
      identify();
      throw error;
    });
    const caller = identify();
    if (caller) request.caller = caller;
    admission.admit({ request, reply }, caller, route);
    // A change ends soon by itself, and may be the very one that revokes its token.
    if (caller?.token && request.method !== 'DELETE' && request.method !== 'PATCH') open.watch(caller.token, reply.raw);
    reply.header(HEADERS.position, replica.cluster.position);
    const shown = caller && route && shownBy(replica.cluster, route, request);
    if (shown) reply.header(HEADERS.etag, etagOf(replica.cluster, shown));
    if (WITH_BODY.includes(request.method)) request.body = await bodyOf(request, reply, route);
  });
}

/** The route says what its body is. People forget the header, and curl then claims to send a form. */
async function bodyOf({ raw }: FastifyRequest, reply: FastifyReply, route: Route | undefined): Promise<unknown> {
  try {
    return route?.body === 'bytes' ? raw : await readJsonBody(raw);
  } catch (error) {
    // More of it may be on its way.
    reply.header('connection', 'close');
    throw error;
  }
}

async function awaitPosition(request: FastifyRequest, replica: Replica, admission: Admission): Promise<void> {
  const asked = String(request.headers[HEADERS.minPosition] ?? 0);
  if (!/^\d{1,15}$/.test(asked)) throw invalid('Drover-Min-Position', 'must be a position');
  const wanted = Math.max(1, Number(asked));
  if (replica.cluster.position >= wanted) return;
  if (await admission.during(request, () => replica.reach(wanted, CATCH_UP_MS))) return;
  const { position } = replica.cluster;
  const cause =
    position === 0 ? 'no cluster-manager has begun the log' : `this gateway is at ${position}, not yet ${asked}`;
  throw new ApiProblem('unavailable', cause);
}
