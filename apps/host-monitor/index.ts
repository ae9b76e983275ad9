import { listen, natsTransport, type Platform, type Service } from '#libs/bus';
import type { FencingOptions } from './fencer';
import { HeartbeatServer } from './heartbeat-server';
import { HostMonitorModule } from './host-monitor.module';
import { MonitorService } from './monitor.service';

export type { FencingOptions };

export async function startHostMonitor(platform: Platform, fencing: FencingOptions): Promise<Service> {
  const module = HostMonitorModule.forRoot(platform, fencing);
  const service = await listen(module, natsTransport(platform.nats, 'host-monitor', HeartbeatServer), platform.logger);
  service.status.subscribe(() => service.get(MonitorService).connectionInterrupted());
  return { stop: () => service.close() };
}
