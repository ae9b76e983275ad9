import { type ArgumentsHost, Catch, type ExceptionFilter, HttpException } from '@nestjs/common';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { Platform } from '#libs/bus';
import { StreamLost, StreamRefused } from '#libs/byte-stream';
import { InvalidField } from '#libs/contract/shapes';
import { DatabaseError } from '#libs/event-log';
import { messageOf } from '#libs/runtime';
import { ApiProblem, noSuchRoute, sendProblem } from './problems';

/** The errors of Fastify's plugins carry a status too. */
function statusOf(error: unknown): number {
  if (error instanceof HttpException) return error.getStatus();
  return error instanceof Error && 'statusCode' in error ? Number(error.statusCode) : 500;
}

function explain(error: unknown, { method, url }: FastifyRequest): ApiProblem | undefined {
  if (error instanceof ApiProblem) return error;
  if (error instanceof InvalidField) return new ApiProblem('invalid', error.message, error.field);
  if (error instanceof DatabaseError) return new ApiProblem('unavailable', 'Postgres cannot be read just now');
  if (error instanceof StreamRefused) return new ApiProblem('conflict', error.message);
  if (error instanceof StreamLost) return new ApiProblem('unavailable', error.message);
  const status = statusOf(error);
  // The dashboard's files answer 403 to a path that leaves their folder.
  if (status === 403 || status === 404) return noSuchRoute(method, url);
  return status < 500 ? new ApiProblem('invalid', messageOf(error)) : undefined;
}

/** The one place that turns anything thrown into problem JSON. */
@Catch()
export class ProblemFilter implements ExceptionFilter {
  constructor(private readonly platform: Platform) {}

  catch(error: unknown, host: ArgumentsHost): void {
    const request = host.switchToHttp().getRequest<FastifyRequest>();
    const problem = explain(error, request);
    if (!problem) {
      const stack = error instanceof Error ? error.stack : String(error);
      const context = { service: 'gateway', method: request.method, route: request.routeOptions.url, stack };
      this.platform.logger.error(context, 'a request failed');
    }
    const reply = host.switchToHttp().getResponse<FastifyReply>();
    sendProblem(reply, problem ?? new ApiProblem('internal', "something went wrong; the gateway's log says what"));
  }
}
