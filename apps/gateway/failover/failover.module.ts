import { Module } from '@nestjs/common';
import { FailoverController } from './failover.controller';

@Module({ controllers: [FailoverController] })
export class FailoverModule {}
