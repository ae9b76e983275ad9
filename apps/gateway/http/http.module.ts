import { Module } from '@nestjs/common';
import { APP_FILTER, APP_PIPE } from '@nestjs/core';
import { AccessModule } from '../access/access.module';
import { ProblemFilter } from './problem.filter';
import { RequestChecks } from './request-checks';
import { ValidationPipe } from './validation.pipe';

/** A request meets `RequestChecks`, `AccessGuard`, `ValidationPipe` and its controller, in that order. */
@Module({
  imports: [AccessModule],
  providers: [
    RequestChecks,
    { provide: APP_PIPE, useClass: ValidationPipe },
    { provide: APP_FILTER, useClass: ProblemFilter },
  ],
})
export class HttpModule {}
