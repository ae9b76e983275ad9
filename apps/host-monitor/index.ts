import type { Deserializer } from '@nestjs/microservices';
import {
  decodeText,
  enveloped,
  listen,
  natsTransport,
  type Platform,
  provide,
  type Service,
  SUBJECTS,
} from '#libs/bus';
import { ACTOR, Fencer, type FencingOptions } from './fencer';
import { HeartbeatsController } from './heartbeats.controller';
import { MonitorService } from './monitor.service';

export type { FencingOptions };

/**
 * A heartbeat is plain JSON whatever keys it has, and is never a request: answering on a reply subject that a host
 * chose would let it publish anywhere.
 */
const deserializer: Deserializer<Uint8Array> = {
  deserialize(bytes, options) {
    if (options?.channel === SUBJECTS.echo) return enveloped.deserialize(bytes, options) as unknown;
    return { pattern: String(options?.channel), data: decodeText(bytes) };
  },
};

export async function startHostMonitor(platform: Platform, fencing: FencingOptions): Promise<Service> {
  const fencer = new Fencer(platform, fencing, platform.logger.child({ service: ACTOR }));
  const module = {
    controllers: [HeartbeatsController],
    providers: [provide(platform), provide(fencer), MonitorService],
  };
  const service = await listen(module, natsTransport(platform.nats, 'host-monitor', deserializer), platform.logger);
  service.status.subscribe(() => service.get(MonitorService).deafened());
  return { stop: () => service.close() };
}
