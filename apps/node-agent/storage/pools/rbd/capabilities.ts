// What Ceph lets the agents, and each project's guests, do.

export type Capabilities = Readonly<Record<string, string>>;

/** Ceph's usual `profile rbd` would also let a guest's QEMU blocklist any host. */
const PROJECT_MON = 'allow service mon r, allow service osd r';

/** A monitor can insist on the text of a capability, but not on its absence. So these two allow nothing of use. */
const UNUSED = { mgr: 'allow command none', mds: 'allow r path=/none' };

/** The Ceph user of a project's guests, without `client.`. */
export const projectUserOf = (agent: string, pool: string, namespace: string): string =>
  `${agent}.${pool}.${namespace}`;

export const projectCapabilities = (pool: string, namespace: string): Capabilities => ({
  mon: PROJECT_MON,
  osd: `profile rbd pool=${pool} namespace=${namespace}`,
  ...UNUSED,
});

/** An agent may use its pool, blocklist clients, and make the keys of projects, but no key that can do more. */
export function agentCapabilities(agent: string, pool: string): Capabilities {
  const makeKeys = [
    'allow command "auth get-or-create" with',
    `entity prefix client.${projectUserOf(agent, pool, '')}`,
    `caps_mon="${PROJECT_MON}"`,
    `caps_osd regex "^profile rbd pool=${pool} namespace=[A-Za-z0-9_-]+$"`,
    `caps_mgr="${UNUSED.mgr}" caps_mds="${UNUSED.mds}"`,
  ];
  return { mon: `profile rbd, ${makeKeys.join(' ')}`, osd: `profile rbd pool=${pool}` };
}
