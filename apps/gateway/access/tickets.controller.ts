import { Controller, Inject } from '@nestjs/common';
import { isoTime, type RedeemedView, routes, type TicketView } from '#libs/contract';
import { ApiProblem } from '../http/problems';
import { In, type Input, Serve } from '../http/serve';
import { GATEWAY_OPTIONS, type GatewayOptions } from '../shared/options';
import { bearerOf } from './authenticate';
import { TICKET_LIFE_MS, ticketFor, tokenIn } from './tickets';

@Controller()
export class TicketsController {
  constructor(@Inject(GATEWAY_OPTIONS) private readonly options: GatewayOptions) {}

  @Serve(routes.createTicket)
  create(@In() { request }: Input<typeof routes.createTicket>): TicketView {
    const expiresAt = Date.now() + TICKET_LIFE_MS;
    return { ticket: ticketFor(bearerOf(request), expiresAt, this.options.adminToken), expiresAt: isoTime(expiresAt) };
  }

  @Serve(routes.redeemTicket)
  redeem(@In() { body }: Input<typeof routes.redeemTicket>): RedeemedView {
    const token = tokenIn(body.ticket, Date.now(), this.options.adminToken);
    if (token === undefined)
      throw new ApiProblem('unauthenticated', 'the link is wrong, or has expired; `drover dashboard` makes another');
    return { token };
  }
}
