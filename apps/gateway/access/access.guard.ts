import { type CanActivate, type ExecutionContext, Inject, Injectable } from '@nestjs/common';
import { Reflector } from '@nestjs/core';
import type { FastifyRequest } from 'fastify';
import { z } from 'zod';
import { Platform } from '#libs/bus';
import { routes } from '#libs/contract';
import { ApiProblem, noSuchRoute } from '../http/problems';
import { GATEWAY_OPTIONS, type GatewayOptions } from '../shared/options';
import { authenticate, authorize } from './authenticate';
import type { Caller } from './caller';
import { hashOf } from './secrets';
import { tokenIn } from './tickets';

/** For a controller that is no part of the API, and needs no token. */
export const Public = Reflector.createDecorator({ transform: () => true });

/** A handler's policy is the `access` of its row in the route table, or `@Public()`. One that has neither is refused. */
@Injectable()
export class AccessGuard implements CanActivate {
  private readonly adminHash: string;

  constructor(
    private readonly platform: Platform,
    private readonly reflector: Reflector,
    @Inject(GATEWAY_OPTIONS) private readonly options: GatewayOptions,
  ) {
    this.adminHash = hashOf(options.adminToken);
  }

  /** Nest asks its guards once the body has been read, which is too late for a stranger. So `RequestChecks` asks first. */
  identify(request: FastifyRequest): Caller | undefined {
    const { route } = request;
    if (route?.access === 'anyone') return undefined;
    if (route === routes.screen) this.redeemTicket(request);
    request.caller = authenticate(request, this.adminHash, this.platform.replica.cluster);
    if (!route) throw noSuchRoute(request.method, request.url);
    authorize(request.caller, route);
    return request.caller;
  }

  canActivate(context: ExecutionContext): boolean {
    const { route, caller } = context.switchToHttp().getRequest<FastifyRequest>();
    if (!route && !this.reflector.get(Public, context.getClass()))
      throw new ApiProblem('forbidden', 'this route does not say who may call it');
    if (route && route.access !== 'anyone') authorize(caller, route);
    return true;
  }

  /** noVNC's own page can be given only a URL. */
  private redeemTicket({ query, headers }: FastifyRequest): void {
    const { ticket } = z.object({ ticket: z.string() }).safeParse(query).data ?? {};
    if (ticket === undefined) return;
    const token = tokenIn(ticket, Date.now(), this.options.adminToken);
    if (token === undefined) throw new ApiProblem('unauthenticated', 'the ticket is wrong, or has expired');
    headers.authorization = `Bearer ${token}`;
  }
}
