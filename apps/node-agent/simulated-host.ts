import type { NatsConnection } from 'nats';
import type { Logger } from '#libs/runtime';
import { SimDriver } from './drivers/sim';
import { HostAgent, type HostSize } from './cluster/host-agent';
import { pretendHooks } from './hooks';
import { NO_JOURNAL } from './cluster/journal';

/** It touches no disk, and any number of them can share one connection. */
export const startSimulatedHost = (
  name: string,
  size: HostSize,
  nats: NatsConnection,
  logger: Logger,
): Promise<HostAgent> =>
  HostAgent.start({
    name,
    size,
    driver: new SimDriver(),
    runHook: pretendHooks,
    journal: NO_JOURNAL,
    nats,
    logger,
  });
