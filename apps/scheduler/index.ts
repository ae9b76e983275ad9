import { listen, natsTransport, type Platform, provide, type Service } from '#libs/bus';
import { SchedulerService } from './scheduler.service';

/** It has no patterns of its own: it hears the log through the process's replica, and answers with commands. */
export async function startScheduler(platform: Platform): Promise<Service> {
  const module = { providers: [provide(platform), SchedulerService] };
  const service = await listen(module, natsTransport(platform.nats, 'scheduler'), platform.logger);
  return { stop: () => service.close() };
}
