import { STATUS_CODES } from 'node:http';
import type { FastifyReply } from 'fastify';
import {
  HEADERS,
  MAX_STDIN_BYTES,
  type Problem,
  PROBLEM_STATUS,
  type ProblemCode,
  type Route,
  routes,
} from '#libs/contract';
import { isRefused, type ReasonData, type Refusal, type Refused } from '#libs/domain';

const MAX_BODY_BYTES = 1024 * 1024;

/** Of JSON. An exec has room for its input, in base64. */
export const maxBodyBytesOf = (route: Route | undefined): number =>
  MAX_BODY_BYTES + (route === routes.exec ? 1.5 * MAX_STDIN_BYTES : 0);

export class ApiProblem extends Error {
  constructor(
    readonly code: ProblemCode,
    detail: string,
    readonly field?: string,
    readonly reason?: ReasonData,
  ) {
    super(detail);
  }
}

export const invalid = (field: string, fault: string): ApiProblem =>
  new ApiProblem('invalid', `${field}: ${fault}`, field);

export const bodyOver = (maxBytes: number): ApiProblem =>
  new ApiProblem('too-large', `body: is over ${maxBytes} bytes`, 'body');

export const problemOf = ({ code, detail, field, reason }: Refusal): ApiProblem =>
  new ApiProblem(code, detail, field, reason);

export function orThrow<T extends object>(result: T | Refused): T {
  if (isRefused(result)) throw problemOf(result.refusal);
  return result;
}

export function sendProblem(reply: FastifyReply, { code, message, field, reason }: ApiProblem): void {
  const { code: reasonCode, ...reasonValues } = reason ?? {};
  const status = PROBLEM_STATUS[code];
  const problem: Problem = {
    type: 'about:blank',
    title: STATUS_CODES[status] ?? '',
    status,
    code,
    detail: message,
    field,
    ...(reasonCode && { reasonCode, reasonValues }),
  };
  reply.removeHeader(HEADERS.etag);
  if (code === 'unauthenticated') reply.header('www-authenticate', 'Bearer');
  if (code === 'unavailable' || code === 'too-many-requests') reply.header('retry-after', '1');
  void reply.status(status).type('application/problem+json').send(JSON.stringify(problem));
}

export const noSuchRoute = (method: string, url: string): ApiProblem =>
  new ApiProblem('not-found', `there is no route ${method} ${url.replace(/\?.*/s, '').slice(0, 200)}; see /docs`);
