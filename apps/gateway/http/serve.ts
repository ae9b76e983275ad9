// Binds a controller's method to a row of the route table, and hands it that route's input, validated.
import assert from 'node:assert';
import type { Readable } from 'node:stream';
import { applyDecorators, createParamDecorator, HttpCode, Post, RequestMapping, RequestMethod } from '@nestjs/common';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { type Action, type BodyOf, MERGE_PATCH_TYPE, type QueryOf, type Route } from '#libs/contract';
import { ApiProblem } from './problems';

export type Exchange = Readonly<{ request: FastifyRequest; reply: FastifyReply }>;

/** `ref` and `name` are those parts of the path. */
export type Addressed = Exchange & Readonly<{ ref: string; name: string }>;

export type Input<R extends Route> = Addressed &
  Readonly<{ query: QueryOf<R>; body: R extends { body: 'bytes' } ? Readable | undefined : Readonly<BodyOf<R>> }>;

/** A request that has matched a row of the route table, and is not yet validated. */
export type RoutedRequest = FastifyRequest<{
  Params: Readonly<{ ref?: string; name?: string }>;
  Querystring: Readonly<Record<string, string | string[]>>;
}> &
  Readonly<{ route: Route }>;

export const Serve = ({ method, path, status }: Route): MethodDecorator =>
  applyDecorators(RequestMapping({ path, method: RequestMethod[method] }), HttpCode(status ?? 200));

/** One method serves all the rows of a table of actions. */
export const ServeActions = (
  table: Readonly<Record<string, Action>>,
  routeOf: (verb: string, action: Action) => Route,
): MethodDecorator =>
  applyDecorators(Post(Object.entries(table).map(([verb, action]) => routeOf(verb, action).path)), HttpCode(200));

/** `ValidationPipe` makes an `Input` of it. */
export const In = createParamDecorator((_data, context): Exchange => ({
  request: context.getArgByIndex(0),
  reply: context.getArgByIndex(1),
}));

/** The command that the last part of the path names, with the body as its options. */
export function actionOf<Row extends Action>(
  table: Readonly<Record<string, Row>>,
  { request, body }: Exchange & Readonly<{ body: object }>,
): Readonly<{ type: Row['command'] }> {
  const action = table[request.route?.path.split('/').at(-1) ?? ''];
  assert(action, `${request.url} is not of this table`);
  return { ...body, type: action.command };
}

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
