import { Module } from '@nestjs/common';
import { GatewayJobs } from './gateway-jobs';
import { JobWaits } from './job-waits';
import { JobsController } from './jobs.controller';

@Module({ controllers: [JobsController], providers: [GatewayJobs, JobWaits], exports: [GatewayJobs, JobWaits] })
export class JobsModule {}
