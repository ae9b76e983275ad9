import type { NatsConnection } from 'nats';
// eslint-disable-next-line no-restricted-imports -- The library has no public way to its list of servers.
import { NatsConnectionImpl } from 'nats/lib/nats-base-client/nats';

/**
 * Mends a new connection's list of servers. The library forgets for good any that was down at the start, and after a loss
 * it tries the lost one again before the others, which costs a whole timeout if that one has frozen.
 */
export function repairServerList(nats: NatsConnection): NatsConnection {
  if (!(nats instanceof NatsConnectionImpl)) return nats;
  const { servers } = nats.protocol;
  const list = servers.getServers();
  for (const given of [nats.options.servers ?? []].flat())
    if (!list.some(({ src }) => src === given)) servers.addServer(given);
  // It would check an address that is added against the name of the present server.
  for (const server of list) if (!server.gossiped) server.tlsName = '';
  list.push(...list.splice(list.indexOf(servers.getCurrentServer()), 1));
  return nats;
}
