import { listen, natsTransport, type Platform, provide, type Service } from '#libs/bus';
import { ACTOR, Fencer, type FencingOptions } from './fencer';
import { HeartbeatServer } from './heartbeat-server';
import { HeartbeatsController } from './heartbeats.controller';
import { MonitorService } from './monitor.service';

export type { FencingOptions };

export async function startHostMonitor(platform: Platform, fencing: FencingOptions): Promise<Service> {
  const fencer = new Fencer(platform, fencing, platform.logger.child({ service: ACTOR }));
  const module = {
    controllers: [HeartbeatsController],
    providers: [provide(platform), provide(fencer), MonitorService],
  };
  const service = await listen(module, natsTransport(platform.nats, 'host-monitor', HeartbeatServer), platform.logger);
  service.status.subscribe(() => service.get(MonitorService).connectionInterrupted());
  return { stop: () => service.close() };
}
