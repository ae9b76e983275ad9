import { type ClusterView, type GroupView, type HostView, type ProtectionView, routes } from '#libs/contract';
import { groupTable } from '../group/views';
import { align, sheet } from '../output/layout';
import { aside, mebibytes, tally } from '../output/phrases';
import { type Line, toned } from '../output/text';
import { type Noun, verb } from '../verb';
import { protectionTable } from './failover';
import { isSimulated } from './host-views';

export const status = verb({
  name: 'status',
  summary: 'Show the cluster at a glance, and what needs attention',
  route: routes.getCluster,
  inputs: {},
  examples: ['status', 'status --json'],
  async run(session) {
    const view = await session.call(routes.getCluster);
    if (session.globals.json) {
      session.terminal.printJson(view);
      return;
    }
    const [hosts, groups, guarded] = await Promise.all([
      session.list(routes.listHosts),
      session.list(routes.listGroups, { instances: false }),
      session.list(routes.listProtection),
    ]);
    const { url } = await session.client();
    session.terminal.print([
      ...overview(view, url, hosts.items),
      '',
      ...groupLines(groups.items),
      ...protection(guarded.items),
      ...concerns(view),
    ]);
  },
});

export const cluster: Noun = {
  name: 'cluster',
  summary: 'Show the cluster',
  verbs: [{ ...status, name: 'show', aliases: ['get', 'status'], examples: ['cluster show'] }],
};

const share = (used: number, all: number): string => aside(all > 0 ? `${Math.round((100 * used) / all)}%` : '');

function overview(view: ClusterView, url: string, hosts: readonly HostView[]): Line[] {
  const { cores, usedCores, memoryMiB, usedMemoryMiB } = view.capacity;
  const { malformed, unregistered } = view.droppedHeartbeats;
  return sheet({
    Cluster: `${url}, version ${view.version}`,
    Hosts: (tally(view.hosts) || 'none') + aside(tally({ simulated: hosts.filter(isSimulated).length })),
    Instances: tally(view.instances) || 'none',
    Cores: `${usedCores} of ${cores} in use${share(usedCores, cores)}`,
    Memory: `${mebibytes(usedMemoryMiB)} of ${mebibytes(memoryMiB)} in use${share(usedMemoryMiB, memoryMiB)}`,
    Log: `position ${view.position}, generation ${view.generation}`,
    'Dropped heartbeats': tally({ malformed, 'from unregistered hosts': unregistered }),
  });
}

const MOST_LISTED = 20;

function groupLines(groups: readonly GroupView[]): Line[] {
  if (groups.length === 0) return [];
  const listed = groups.toSorted((a, b) => Number(a.converged) - Number(b.converged)).slice(0, MOST_LISTED);
  const all = `There are ${groups.length} groups. \`drover group list\` lists them all.`;
  return [...groupTable(listed), ...(listed.length < groups.length ? [all] : []), ''];
}

function protection(instances: readonly ProtectionView[]): Line[] {
  if (instances.length === 0) return [];
  const listed = instances.toSorted((a, b) => Number(a.protected) - Number(b.protected)).slice(0, MOST_LISTED);
  const safe = instances.filter((each) => each.protected).length;
  const all = `${safe} of ${instances.length} are protected. \`drover instance protection\` lists them all.`;
  return [...protectionTable(listed), ...(listed.length < instances.length ? [all] : []), ''];
}

function concerns({ attention }: ClusterView): Line[] {
  if (attention.length === 0) return [toned('good', 'Nothing needs attention.')];
  const rows = attention.map(({ kind, name, detail }) => [`  ${kind} ${name ?? ''}`, detail]);
  return [toned('bad', 'Needs attention:'), ...align(rows)];
}
