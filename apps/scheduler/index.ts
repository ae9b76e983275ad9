import { type Platform, type Service, startProposer } from '#libs/bus';
import { Scheduler } from '#libs/control';

export function startScheduler(platform: Platform): Promise<Service> {
  let scheduler: Scheduler | undefined;
  platform.metrics.gauge('drover_scheduler_waiting', 'Instances that await a host', () => scheduler?.waitingCount ?? 0);
  return startProposer(platform, {
    name: 'scheduler',
    create: (cluster) => (scheduler = new Scheduler(cluster)),
    restMs: 0,
  });
}
