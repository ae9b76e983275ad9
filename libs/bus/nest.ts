// How a service becomes a Nest microservice on NATS.
import type { DynamicModule, INestMicroservice, LoggerService, ValueProvider } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { type Deserializer, type MicroserviceOptions, ServerNats } from '@nestjs/microservices';
import type { NatsConnection } from 'nats';
import { connectWithRetry, type Logger, messageOf } from '#libs/runtime';
import { decodeJson, repairServerList, type NatsAccess, natsOptions } from './wire';

/** Lets controllers ask for this object by its class. */
export const provide = (useValue: object): ValueProvider => ({ provide: useValue.constructor, useValue });

/** Nest reports every change of a connection as an error, which the bus has already said once and plainly. */
export function nestLogger(logger: Logger): LoggerService {
  const write = (level: 'debug' | 'warn' | 'error') => (message: unknown) => {
    const text = messageOf(message);
    logger[text.startsWith('NatsError: type: "disconnect"') ? 'debug' : level](text);
  };
  return { log: write('debug'), warn: write('warn'), error: write('error') };
}

/** Nest skips what looks like the end of an answer. */
const NO_REQUEST = { id: '', isDisposed: true, response: undefined };

/**
 * A reader of the stream names the subject that its events and answers go to, and could name one of the services'. What
 * comes that way is never in an envelope that names the subject.
 */
const enveloped: Deserializer<Uint8Array> = {
  deserialize(bytes, options) {
    const message = decodeJson(bytes);
    const isOurs =
      typeof message === 'object' && message !== null && 'pattern' in message && message.pattern === options?.channel;
    return isOurs ? message : NO_REQUEST;
  },
};

export class SubjectServer extends ServerNats {
  override async createNatsClient(): Promise<NatsConnection> {
    return repairServerList((await super.createNatsClient()) as NatsConnection);
  }

  /** Nest tries each message's pattern as JSON, and ours are plain subjects: that would be an exception for each. */
  protected override getRouteFromPattern(subject: string): string {
    return subject;
  }
}

/** A connection does not hear what it has published itself. */
export const natsTransport = (access: NatsAccess, name: string, Server = SubjectServer): MicroserviceOptions => ({
  strategy: new Server({ ...natsOptions(access, name), noEcho: true, deserializer: enveloped }),
});

export async function listen(
  module: DynamicModule,
  transport: MicroserviceOptions,
  logger: Logger,
): Promise<INestMicroservice> {
  return connectWithRetry('NATS', logger, async () => {
    const options = { ...transport, logger: nestLogger(logger), abortOnError: false };
    const service = await NestFactory.createMicroservice<MicroserviceOptions>(module, options);
    await service.listen();
    return service;
  });
}
