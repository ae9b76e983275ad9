import type { CharmContent, CharmEndpoint } from '#libs/domain';

/** Every value that a user or a hook sets begins with this. */
export const SECRET = 'secret-';

export const DEFAULT_MOTTO = 'none';

const endpoint = (name: string, role: CharmEndpoint['role'], over: string): CharmEndpoint => ({
  name,
  role,
  interface: over,
  scope: over === 'juju-info' ? 'container' : 'global',
  limit: null,
  optional: false,
});

const ENDPOINTS = {
  blog: [endpoint('db', 'requirer', 'store')],
  store: [endpoint('ring', 'peer', 'ring'), endpoint('server', 'provider', 'store')],
  logger: [endpoint('archive', 'requirer', 'store'), endpoint('host', 'requirer', 'juju-info')],
};

export type CharmName = keyof typeof ENDPOINTS;

export const CHARM_NAMES: readonly CharmName[] = ['blog', 'store', 'logger'];

export const RELATABLE = [
  ['blog:db', 'store:server'],
  ['logger:host', 'blog'],
  ['logger:host', 'store'],
  ['logger:archive', 'store:server'],
] as const;

/** From its third revision, `blog` has peers too. */
export const charmContent = (name: CharmName, revision: number): CharmContent => ({
  name,
  summary: '',
  description: '',
  series: [],
  subordinate: name === 'logger',
  endpoints: [...ENDPOINTS[name], ...(name === 'blog' && revision >= 2 ? [endpoint('mesh', 'peer', 'mesh')] : [])],
  options: { motto: { type: 'string', default: DEFAULT_MOTTO, description: '' } },
  digest: `sha256:${Buffer.from(`${name}-${revision}`).toString('hex').padStart(64, '0')}`,
  sizeBytes: 1,
});
