import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { type ClusterView, type GroupView, type HostView, type ProtectionView, routes } from '#libs/contract';
import { groupTable } from '../group/views';
import { flag } from '../input/inputs';
import { align, sheet } from '../output/layout';
import { aside, mebibytes, tally } from '../output/phrases';
import { type Line, toned } from '../output/text';
import { serviceLines } from '../service/glance';
import { survey } from '../service/wait';
import type { Session } from '../session';
import { type Noun, verb } from '../verb';
import { protectionTable } from './failover';
import { isSimulated } from './host-views';

const WATCH_PAUSE_MS = 1000;

export const status = verb({
  name: 'status',
  summary: 'Show the cluster and its services at a glance, and what needs attention',
  route: routes.getCluster,
  inputs: { watch: flag('-w, --watch', 'Show it again whenever it changes, until Ctrl-C') },
  examples: ['status', 'status --watch', 'status --json'],
  async run(session, { watch }) {
    const { terminal } = session;
    for (let shown: ClusterView | undefined; ;) {
      if (shown) await sleep(WATCH_PAUSE_MS);
      // It has the log's position, so it differs after any change.
      const view = await session.call(routes.getCluster);
      if (isDeepStrictEqual(view, shown)) continue;
      if (session.globals.json) terminal.printJson(view);
      else if (watch) terminal.redraw(await glance(session, view));
      else terminal.print(await glance(session, view));
      if (!watch) return;
      shown = view;
    }
  },
});

async function glance(session: Session, view: ClusterView): Promise<Line[]> {
  const [hosts, groups, guarded, services] = await Promise.all([
    session.list(routes.listHosts),
    session.list(routes.listGroups, { instances: false }),
    session.list(routes.listProtection),
    survey(session),
  ]);
  const { url } = await session.client();
  return [
    ...overview(view, url, hosts.items),
    '',
    ...serviceLines(services),
    ...groupLines(groups.items),
    ...protection(guarded.items),
    ...concerns(view),
  ];
}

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
