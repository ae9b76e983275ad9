import { Module } from '@nestjs/common';
import { AccessModule } from '../access/access.module';
import { HostsController } from './hosts.controller';

@Module({ imports: [AccessModule], controllers: [HostsController] })
export class HostsModule {}
