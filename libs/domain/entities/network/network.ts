import assert from 'node:assert';
import { type Fact, firstStamp, type Logged, nextStamp, type Stamp } from '../../basics/entity';
import type { EntityKind } from '../../basics/kind';
import { Registry } from '../../basics/registry';

export const NETWORK_KINDS = ['user', 'bridge'] as const;

export const DEFAULT_NETWORK = 'default';

export type NetworkOptions = Readonly<{
  bridge: string | null;
  vlan: number | null;
  cidr: string | null;
  gateway: string | null;
  dns: readonly string[];
  /** What guests on a `user` network may reach of their own host, in the forms of `readHostAccess`. */
  allowHost: readonly string[];
  /** Null for all of them. */
  projects: readonly string[] | null;
}>;

export const NO_OPTIONS: NetworkOptions = {
  bridge: null,
  vlan: null,
  cidr: null,
  gateway: null,
  dns: [],
  allowHost: [],
  projects: null,
};

export type NetworkSpec = NetworkOptions & Readonly<{ name: string; kind: (typeof NETWORK_KINDS)[number] }>;

export type Network = Stamp & NetworkSpec & Readonly<{ removed: boolean }>;

export type NetworkFact =
  | Fact<'network.created', NetworkSpec>
  | Fact<'network.changed' | 'network.deleted', Partial<NetworkOptions> & Readonly<{ name: string }>>;

function evolveNetwork(network: Network | undefined, event: NetworkFact & Logged): Network {
  if (event.type === 'network.created') return { ...firstStamp(event), ...event.data, removed: false };
  assert(network, `${event.stream}: ${event.type} came before network.created`);
  return { ...network, ...nextStamp(event), ...event.data, removed: event.type === 'network.deleted' };
}

/** A bridge is a way onto the hosts' own wire, so a project has one only if it is named. */
export const isGivenTo = ({ kind, projects }: Network, project: string): boolean =>
  projects ? projects.includes(project) : kind === 'user';

export const NETWORK_KIND: EntityKind<Network, NetworkFact> = {
  events: {
    'network.created': 'A network was made',
    'network.changed': 'A network was changed',
    'network.deleted': 'A network was deleted',
  },
  evolve: evolveNetwork,
  newRegistry: () => new Registry((network) => network),
};
