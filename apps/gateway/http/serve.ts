// Binds a controller's method to a route of the contract, and hands it that route's input, validated.
import type { Readable } from 'node:stream';
import { applyDecorators, createParamDecorator, HttpCode, RequestMapping, RequestMethod } from '@nestjs/common';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { type BodyOf, MERGE_PATCH_TYPE, type QueryOf, type Route } from '#libs/contract';
import { parseBody, parseGroupSpec, parseQuery } from '#libs/contract/shapes';
import { type Caller, confinedProjectOf } from '../access/caller';
import { ApiProblem, invalid, noSuchRoute } from './problems';

export type Exchange = Readonly<{ request: FastifyRequest; reply: FastifyReply }>;

export type Input<R extends Route> = Exchange &
  Readonly<{
    ref: string;
    name: string;
    query: QueryOf<R>;
    body: R extends { body: 'bytes' } ? Readable | undefined : BodyOf<R>;
  }>;

export type Incoming = FastifyRequest<{
  Params: Readonly<{ ref?: string; name?: string; verb?: string }>;
  Querystring: Readonly<Record<string, string | string[]>>;
}>;

const served = new WeakMap<object, Route>();

export function Serve(route: Route): MethodDecorator {
  const remember: MethodDecorator = (_prototype, _name, { value }) => {
    if (value) served.set(value, route);
  };
  const mapping = RequestMapping({ path: route.path, method: RequestMethod[route.method] });
  return applyDecorators(mapping, HttpCode(route.status ?? 200), remember);
}

function bodyOf({ body: shape = 'EmptyRequest' }: Route, given: unknown): unknown {
  if (shape === 'bytes') return given;
  return shape === 'GroupSpecRequest' ? parseGroupSpec(given) : parseBody(shape, given);
}

/** To one who is confined to a project, there is no other. */
function withProjectOf(caller: Caller, query: object): object {
  const { project: own } = caller;
  const asked = 'project' in query ? query.project : undefined;
  if ('allProjects' in query && query.allProjects) {
    if (asked !== undefined) throw invalid('allProjects', 'cannot be combined with one project');
    const only = confinedProjectOf(caller);
    return only ? Object.assign(query, { project: only.id, allProjects: false }) : query;
  }
  if (!own) return query;
  if (typeof asked !== 'string') return Object.assign(query, { project: own.id });
  if (!confinedProjectOf(caller)) return query;
  if (asked === own.id || asked.toLowerCase() === own.name.toLowerCase())
    return Object.assign(query, { project: own.id });
  throw new ApiProblem('not-found', `project: there is no project "${asked}"`, 'project');
}

export function inputOf<R extends Route>(route: R, request: Incoming, reply: FastifyReply): Input<R> {
  const asked = parseQuery(route.query ?? 'ProjectQuery', request.query);
  const query: unknown = route.access === 'anyone' ? asked : withProjectOf(request.caller, asked);
  const body = bodyOf(route, request.body);
  const { ref = '', name = '' } = request.params;
  return { request, reply, ref, name, query, body } as Input<R>;
}

export const In = createParamDecorator((_data, context) => {
  const route = served.get(context.getHandler());
  const http = context.switchToHttp();
  return route && inputOf(route, http.getRequest(), http.getResponse());
});

/** What a `PATCH` asks for, as a command takes it. */
export function changesOf<Body>({ request, body }: Exchange & Readonly<{ body: Body }>): {
  changes: Body;
  merge?: true;
} {
  const type = request.headers['content-type']?.split(';')[0]?.trim().toLowerCase();
  return type === MERGE_PATCH_TYPE ? { changes: body, merge: true } : { changes: body };
}

/** Aborts when the caller hangs up. */
export function hangUpSignal({ reply }: Exchange): AbortSignal {
  const hangUp = new AbortController();
  const abort = (): void => hangUp.abort(new ApiProblem('invalid', 'the caller hung up'));
  if (reply.raw.destroyed) abort();
  else reply.raw.once('close', abort);
  return hangUp.signal;
}

/** The row of a table of actions that the last part of the path names. */
export function actionOf<Row>(table: Readonly<Record<string, Row>>, request: Incoming): readonly [string, Row] {
  const entry = Object.entries(table).find(([verb]) => verb === request.params.verb);
  if (!entry) throw noSuchRoute(request.method, request.url);
  return entry;
}
