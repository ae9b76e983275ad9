import { type Change, type Cluster, readHostAccess } from '#libs/domain';
import type { Orders } from '../../protocol';

/** They are few, so every host is told of all. */
export function networkOrdersOf({ networks }: Cluster): Orders['networks'] {
  let orders: Orders['networks'];
  for (const { name, allowHost } of networks.values()) {
    if (allowHost.length === 0) continue;
    (orders ??= []).push({ name, allowHost: allowHost.flatMap((entry) => readHostAccess(entry) ?? []) });
  }
  return orders;
}

/** The hosts whose guests a change to a network concerns. A new network has none yet. */
export const hostsOnNetwork = ({ hosts }: Cluster, { before, after }: Change<'network'>): string[] =>
  before && before.allowHost !== after.allowHost ? Array.from(hosts.values(), ({ name }) => name) : [];
