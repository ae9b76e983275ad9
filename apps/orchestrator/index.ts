import { type Platform, type Service, startProposer } from '#libs/bus';
import { Orchestrator } from '#libs/control';

/** A group counts its members at each plan, so not every change gets one. */
const REST_MS = 50;

export const startOrchestrator = (platform: Platform): Promise<Service> =>
  startProposer(platform, { name: 'orchestrator', create: (cluster) => new Orchestrator(cluster), restMs: REST_MS });
