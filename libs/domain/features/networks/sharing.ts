// Guests on one bridge and VLAN hear each other, whichever networks they are on.
import { refuse, type Refused } from '../../basics/refusal';
import type { Cluster } from '../../cluster';
import type { NetworkSpec } from '../../entities/network/network';

type Wire = Pick<NetworkSpec, 'bridge' | 'vlan'>;

/** A Linux bridge puts a port with no tag in this VLAN, unless it is told otherwise. */
const UNTAGGED = 1;

export const isSameWire = (a: Wire, b: Wire): boolean =>
  a.bridge === b.bridge && (a.vlan ?? UNTAGGED) === (b.vlan ?? UNTAGGED);

/** Those that it is given to, and those that it was given to and that still have guests on it. */
function tenantsOf({ instances, networks, projects }: Cluster, { name, projects: given }: NetworkSpec): string[] {
  const wasGiven = networks.named(name)[0]?.projects;
  const staying = wasGiven ? [...projects.values()].filter((project) => instances.nicsOn(name, project.name) > 0) : [];
  return [...(given ?? []), ...staying.map((project) => project.name)];
}

/** A project joins another on a wire only if one network there names both. Those that already share it may go on. */
export function checkSharing(cluster: Cluster, network: NetworkSpec): Refused | null {
  const present = [...cluster.networks.values()].filter((each) => isSameWire(each, network));
  const onWire = [...present.filter(({ name }) => name !== network.name), network];
  const settled = new Set(present.flatMap((each) => tenantsOf(cluster, each)));
  const tenants = onWire.flatMap((each) => tenantsOf(cluster, each).map((project) => ({ project, of: each.name })));
  for (const newcomer of network.projects?.filter((project) => !settled.has(project)) ?? []) {
    const company = new Set(onWire.flatMap(({ projects }) => (projects?.includes(newcomer) ? projects : [])));
    const stranger = tenants.find(({ project }) => !company.has(project));
    if (!stranger) continue;
    const wire = `the bridge ${network.bridge ?? ''}${network.vlan === null ? '' : `, VLAN ${network.vlan}`}`;
    const detail =
      `${newcomer} would share ${wire} with ${stranger.project}, which is on it by the network ${stranger.of}. ` +
      'Use another bridge or VLAN, or name both projects in one network';
    return refuse('conflict', detail, 'projects');
  }
  return null;
}
