// All that happens to a request before Nest sees it: how fresh the answer must be, who is asking, its limits, its body.
import { Injectable, type OnModuleInit } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { Platform } from '#libs/bus';
import { allRoutes, HEADERS, type Route } from '#libs/contract';
import { AccessGuard } from '../access/access.guard';
import type { Caller } from '../access/caller';
import { OpenRequests } from '../access/open-requests';
import { Admission } from './admission';
import { METHODS_WITH_BODY, readBody } from './body';
import { etagShownBy } from './etags';
import { ApiProblem, invalid, noSuchRoute } from './problems';

declare module 'fastify' {
  interface FastifyRequest {
    /** Its row in the route table. The dashboard and the docs have none. */
    route: Route | undefined;
    /** Whose token it carries. A route that needs none has no caller. */
    caller: Caller;
  }
}

const CATCH_UP_MS = 5000;

const ROUTES = new Map(allRoutes.map(([, route]) => [`${route.method} ${route.path}`, route]));

function minPositionOf({ headers }: FastifyRequest): number {
  const asked = String(headers[HEADERS.minPosition] ?? 0);
  if (!/^\d{1,15}$/.test(asked)) throw invalid('Drover-Min-Position', 'must be a position');
  return Math.max(1, Number(asked));
}

@Injectable()
export class RequestChecks implements OnModuleInit {
  private readonly admission = new Admission();

  constructor(
    private readonly guard: AccessGuard,
    private readonly http: HttpAdapterHost,
    private readonly open: OpenRequests,
    private readonly platform: Platform,
  ) {}

  onModuleInit(): void {
    const fastify = this.http.httpAdapter.getInstance<FastifyInstance>();
    fastify.decorateRequest('route').decorateRequest('caller');
    fastify.addHook('onRequest', (request, reply) => this.check(request, reply));
  }

  private async check(request: FastifyRequest, reply: FastifyReply): Promise<void> {
    const { method } = request;
    const path = request.routeOptions.url;
    const route = (request.route = ROUTES.get(`${method === 'HEAD' ? 'GET' : method} ${path ?? ''}`));
    if (!(path ?? request.url).startsWith('/v1/') && (!route || route.access === 'anyone')) {
      // Fastify would read the body of a `QUERY` before it said so.
      if (request.is404) throw noSuchRoute(method, request.url);
      return;
    }
    const { replica } = this.platform;
    let caller: Caller | undefined;
    try {
      const position = minPositionOf(request);
      if (replica.cluster.position < position) await this.catchUp(request, position);
    } finally {
      // A token may have been made or revoked in what the caller asked to wait for. Its refusal outranks any other.
      caller = this.guard.identify(request);
    }
    this.admission.admit({ request, reply }, caller);
    // A change ends soon by itself, and may be the very one that revokes its token.
    if (caller?.token && method !== 'DELETE' && method !== 'PATCH') this.open.watch(caller.token, reply.raw);
    reply.header(HEADERS.position, replica.cluster.position);
    const etag = etagShownBy(replica.cluster, request);
    if (etag) reply.header(HEADERS.etag, etag);
    if (METHODS_WITH_BODY.includes(method)) request.body = await readBody({ request, reply });
  }

  private async catchUp(request: FastifyRequest, wanted: number): Promise<void> {
    const { replica } = this.platform;
    if (await this.admission.during(request, () => replica.reach(wanted, CATCH_UP_MS))) return;
    const { position } = replica.cluster;
    const cause =
      position === 0 ? 'no cluster-manager has begun the log' : `this gateway is at ${position}, not yet ${wanted}`;
    throw new ApiProblem('unavailable', cause);
  }
}
