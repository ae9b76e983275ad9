import { type Platform, type Service, startProposer } from '#libs/bus';
import { Orchestrator } from '#libs/control';

/** A blocked drain asks every host again at each plan, so plans are not made for every change. */
const REST_MS = 100;

export const startOrchestrator = (platform: Platform): Promise<Service> =>
  startProposer(platform, { name: 'orchestrator', create: (cluster) => new Orchestrator(cluster), restMs: REST_MS });
