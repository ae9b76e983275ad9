import { type Platform, type Service, startProposer } from '#libs/bus';
import { Scheduler } from '#libs/control';

export const startScheduler = (platform: Platform): Promise<Service> =>
  startProposer(platform, { name: 'scheduler', create: (cluster) => new Scheduler(cluster), restMs: 0 });
