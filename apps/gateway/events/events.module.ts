import { Module } from '@nestjs/common';
import { EventsController } from './events.controller';
import { LiveEvents } from './live';

@Module({ controllers: [EventsController], providers: [LiveEvents] })
export class EventsModule {}
