import { Module } from '@nestjs/common';
import { APP_GUARD } from '@nestjs/core';
import { AccessController } from './access.controller';
import { AccessGuard } from './access.guard';
import { NatsLogins } from './nats-logins';
import { OpenRequests } from './open-requests';
import { TicketsController } from './tickets.controller';

@Module({
  controllers: [AccessController, TicketsController],
  providers: [AccessGuard, { provide: APP_GUARD, useExisting: AccessGuard }, NatsLogins, OpenRequests],
  exports: [AccessGuard, NatsLogins, OpenRequests],
})
export class AccessModule {}
