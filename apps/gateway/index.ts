import type { AddressInfo } from 'node:net';
import { NestFactory } from '@nestjs/core';
import type { NestFastifyApplication } from '@nestjs/platform-fastify';
import { natsTransport, nestLogger, type Platform, type Service } from '#libs/bus';
import { watchCertificates } from '#libs/metrics';
import { codeOf, Failure, formatAddress, type ListenAddress, messageOf } from '#libs/runtime';
import { serveDocs } from './docs/serve-docs';
import { GatewayModule } from './gateway.module';
import { createAdapter } from './http/adapter';
import { countRequests } from './metrics/requests';
import type { GatewayOptions } from './shared/options';

export { judgeScrape } from './metrics/scrape-access';
export type { GatewayOptions };

export async function startGateway(
  platform: Platform,
  options: GatewayOptions,
): Promise<Service & Readonly<{ url: string }>> {
  const logger = platform.logger.child({ service: 'gateway' });
  const adapter = createAdapter(options);
  const app = await NestFactory.create<NestFastifyApplication>(GatewayModule.forRoot(platform, options), adapter, {
    logger: nestLogger(logger),
    bodyParser: false,
    abortOnError: false,
  });
  const fastify = adapter.getInstance();
  countRequests(fastify, platform.metrics);
  if (options.tls) watchCertificates(platform.metrics, options.tls);
  serveDocs(app);
  app.connectMicroservice(natsTransport(platform.nats, 'gateway'));
  await app.startAllMicroservices();
  try {
    await app.init();
    await fastify.listen(options.listen);
  } catch (error) {
    await app.close();
    throw error instanceof Failure ? error : cannotListen(options.listen, error);
  }
  const url = urlOf(app.getHttpServer().address() as AddressInfo, options);
  logger.info({ url }, 'serving');
  return { url, stop: () => app.close() };
}

/** Unless it is told another, an address that a program on this machine can use. */
function urlOf({ address, port }: AddressInfo, { advertise, tls }: GatewayOptions): string {
  const own = { '::': '::1', '0.0.0.0': '127.0.0.1' }[address] ?? address;
  return `${tls ? 'https' : 'http'}://${formatAddress({ host: advertise ?? own, port })}`;
}

function cannotListen(listen: ListenAddress, error: unknown): Failure {
  const cause = codeOf(error) === 'EADDRINUSE' ? 'the port is in use. Choose another, or 0 for any' : messageOf(error);
  return new Failure(`Cannot listen on ${formatAddress(listen)}: ${cause}.`);
}
