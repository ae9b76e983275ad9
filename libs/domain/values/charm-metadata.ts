export const ENDPOINT_ROLES = ['provider', 'requirer', 'peer'] as const;
export const SCOPES = ['global', 'container'] as const;

export type CharmEndpoint = Readonly<{
  name: string;
  role: (typeof ENDPOINT_ROLES)[number];
  interface: string;
  scope: (typeof SCOPES)[number];
  /** These two are read and shown, and not enforced. */
  limit: number | null;
  optional: boolean;
}>;

/** What a charm's files say of it. Its `endpoints` are in order of name. */
export type CharmMetadata = Readonly<{
  name: string;
  summary: string;
  description: string;
  series: readonly string[];
  subordinate: boolean;
  endpoints: readonly CharmEndpoint[];
}>;

export const JUJU_INFO: CharmEndpoint = {
  name: 'juju-info',
  role: 'provider',
  interface: 'juju-info',
  scope: 'global',
  limit: null,
  optional: false,
};

/** Every service provides `juju-info` without saying so. */
export const endpointsOf = ({ endpoints }: CharmMetadata): CharmEndpoint[] => [...endpoints, JUJU_INFO];
