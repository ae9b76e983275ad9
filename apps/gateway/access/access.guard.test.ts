import { Controller, Get, Module } from '@nestjs/common';
import { APP_FILTER, APP_GUARD, NestFactory } from '@nestjs/core';
import { FastifyAdapter, type NestFastifyApplication } from '@nestjs/platform-fastify';
import { Platform } from '#libs/bus';
import { ProblemFilter } from '../http/problem.filter';
import { GATEWAY_OPTIONS } from '../shared/options';
import { AccessGuard, Public } from './access.guard';

@Controller()
class Undeclared {
  @Get('/undeclared')
  show(): string {
    return 'secret';
  }
}

@Public()
@Controller()
class Open {
  @Get('/open')
  show(): string {
    return 'welcome';
  }
}

@Module({
  controllers: [Undeclared, Open],
  providers: [
    { provide: Platform, useValue: {} },
    { provide: GATEWAY_OPTIONS, useValue: { adminToken: 'admin' } },
    { provide: APP_GUARD, useClass: AccessGuard },
    { provide: APP_FILTER, useClass: ProblemFilter },
  ],
})
class Example {}

test('a route that declares no policy is refused even to an admin, and a public one needs no token', async () => {
  const app = await NestFactory.create<NestFastifyApplication>(Example, new FastifyAdapter(), { logger: false });
  await app.init();
  const refused = await app.inject({ url: '/undeclared', headers: { authorization: 'Bearer admin' } });
  const open = await app.inject({ url: '/open' });
  await app.close();
  expect(refused.json()).toMatchObject({ status: 403, code: 'forbidden' });
  expect(open.body).toBe('welcome');
});
