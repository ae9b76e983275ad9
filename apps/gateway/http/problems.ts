// The one place that turns anything thrown into problem JSON.
import { STATUS_CODES } from 'node:http';
import { type ArgumentsHost, Catch, type ExceptionFilter, HttpException } from '@nestjs/common';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { HEADERS, type Problem, PROBLEM_STATUS, type ProblemCode } from '#libs/contract';
import { InvalidField } from '#libs/contract/shapes';
import { isRefused, type Refused } from '#libs/domain';
import { DatabaseError } from '#libs/event-log';
import type { Logger } from '#libs/runtime';

export const MAX_BODY_BYTES = 1024 * 1024;

export class ApiProblem extends Error {
  constructor(
    readonly code: ProblemCode,
    detail: string,
    readonly field?: string,
  ) {
    super(detail);
  }
}

export const invalid = (field: string, fault: string): ApiProblem =>
  new ApiProblem('invalid', `${field}: ${fault}`, field);

export const bodyOver = (maxBytes: number): ApiProblem =>
  new ApiProblem('too-large', `body: is over ${maxBytes} bytes`, 'body');

export function orThrow<T extends object>(result: T | Refused): T {
  if (isRefused(result)) throw new ApiProblem(result.refusal.code, result.refusal.detail, result.refusal.field);
  return result;
}

export function sendProblem(reply: FastifyReply, { code, message, field }: ApiProblem): void {
  const status = PROBLEM_STATUS[code];
  const problem: Problem = {
    type: 'about:blank',
    title: STATUS_CODES[status] ?? '',
    status,
    code,
    detail: message,
    field,
  };
  reply.removeHeader(HEADERS.etag);
  if (code === 'unauthenticated') reply.header('www-authenticate', 'Bearer');
  if (code === 'unavailable' || code === 'too-many-requests') reply.header('retry-after', '1');
  void reply.status(status).type('application/problem+json').send(JSON.stringify(problem));
}

function explain(error: unknown, { method, url }: FastifyRequest): ApiProblem | undefined {
  if (error instanceof ApiProblem) return error;
  if (error instanceof InvalidField) return new ApiProblem('invalid', error.message, error.field);
  if (error instanceof DatabaseError) return new ApiProblem('unavailable', 'Postgres cannot be read just now');
  if (!(error instanceof HttpException) || error.getStatus() >= 500) return undefined;
  if (error.getStatus() === 404) return noSuchRoute(method, url);
  return new ApiProblem('invalid', error.message);
}

export const noSuchRoute = (method: string, url: string): ApiProblem =>
  new ApiProblem('not-found', `there is no route ${method} ${url.replace(/\?.*/s, '').slice(0, 200)}; see /docs`);

@Catch()
export class ProblemFilter implements ExceptionFilter {
  constructor(private readonly logger: Logger) {}

  catch(error: unknown, host: ArgumentsHost): void {
    const request = host.switchToHttp().getRequest<FastifyRequest>();
    const problem = explain(error, request);
    if (!problem) {
      const stack = error instanceof Error ? error.stack : String(error);
      this.logger.error({ method: request.method, route: request.routeOptions.url, stack }, 'a request failed');
    }
    const reply = host.switchToHttp().getResponse<FastifyReply>();
    sendProblem(reply, problem ?? new ApiProblem('internal', "something went wrong; the gateway's log says what"));
  }
}
