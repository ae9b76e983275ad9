import { Module } from '@nestjs/common';
import { Statements } from './statements';
import { UsageController } from './usage.controller';

@Module({ controllers: [UsageController], providers: [Statements] })
export class UsageModule {}
