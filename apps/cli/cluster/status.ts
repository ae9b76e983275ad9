import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import {
  type ClusterView,
  type GroupView,
  type HostView,
  type ProjectView,
  type ProtectionView,
  routes,
} from '#libs/contract';
import { aside, isSimulated, mebibytes, tally, toned, withProject } from '#libs/notation';
import { quotaFields } from '../access/project';
import { backupRisks } from '../backups/risks';
import { type Noun, type Session, verb } from '../core';
import { flag } from '../core/input';
import { align, type Line, mapText, sheet } from '../core/output';
import { protectionTable } from '../failover';
import { groupTable } from '../groups/views';
import { serviceLines } from '../services/status';
import { fetchServices } from '../services/wait';

type Fields = Readonly<Record<string, Line>>;

const WATCH_PAUSE_MS = 1000;

export const status = verb({
  name: 'status',
  summary: 'Show the cluster and what needs attention',
  route: routes.getCluster,
  inputs: { watch: flag('-w, --watch', 'Keep it up to date until Ctrl-C') },
  examples: ['status', 'status --watch', 'status --json'],
  async run(session, { watch }) {
    const { terminal } = session;
    for (let shown: ClusterView | undefined; ;) {
      if (shown) await sleep(WATCH_PAUSE_MS);
      // It has the log's position, so it differs after any change.
      const view = await session.call(routes.getCluster);
      if (isDeepStrictEqual(view, shown)) continue;
      if (session.globals.json) terminal.printJson(view);
      else if (watch) terminal.redraw(await statusLines(session, view));
      else terminal.print(await statusLines(session, view));
      if (!watch) return;
      shown = view;
    }
  },
});

/** Each role gets what it may read. */
async function statusLines(session: Session, view: ClusterView): Promise<Line[]> {
  const { role, project } = await session.call(routes.whoAmI);
  const { url } = await session.client();
  const shown = session.globals.project ?? project ?? 'default';
  const frame = (fields: Fields, ...details: Line[]): Line[] =>
    [...overview(view, url, fields), '', ...details, ...backupRisks(view, shown), ...concerns(view, shown)].map(
      (line) => mapText(line, (text) => session.advise(text)),
    );
  if (role === 'accountant') return frame({});
  const [fields, groups, failover, services] = await Promise.all([
    role === 'admin' || project === null
      ? session.list(routes.listHosts).then(({ items }) => capacityFields(view, items))
      : session.call(routes.getProject, { ref: project }).then((own) => projectFields(view, own)),
    session.list(routes.listGroups, { instances: false }),
    session.list(routes.listProtection),
    fetchServices(session),
  ]);
  return frame(fields, ...serviceLines(services), ...groupLines(groups.items), ...protection(failover.items));
}

export const cluster: Noun = {
  name: 'cluster',
  summary: 'Show the cluster, as `status` does',
  verbs: [{ ...status, name: 'show', aliases: ['get', 'status'], examples: ['cluster show'] }],
};

const share = (used: number, all: number): string => aside(all > 0 ? `${Math.round((100 * used) / all)}%` : '');

function capacityFields(view: ClusterView, hosts: readonly HostView[]): Fields {
  const { cores, usedCores, memoryMiB, usedMemoryMiB } = view.capacity;
  return {
    Hosts: (tally(view.hosts) || 'none') + aside(tally({ simulated: hosts.filter(isSimulated).length })),
    Instances: tally(view.instances) || 'none',
    Cores: `${usedCores} of ${cores} in use${share(usedCores, cores)}`,
    Memory: `${mebibytes(usedMemoryMiB)} of ${mebibytes(memoryMiB)} in use${share(usedMemoryMiB, memoryMiB)}`,
  };
}

function projectFields(view: ClusterView, project: ProjectView): Fields {
  const { instances: most } = project.quota;
  return {
    Project: project.name,
    Instances: (tally(view.instances) || 'none') + aside(most === undefined ? '' : `at most ${most}`),
    ...quotaFields(project),
  };
}

function overview(view: ClusterView, url: string, fields: Fields): Line[] {
  const { malformed, unregistered } = view.droppedHeartbeats;
  return sheet({
    Cluster: `${url}, version ${view.version}`,
    ...fields,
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

function concerns({ attention, moreAttention }: ClusterView, shown: string): Line[] {
  if (attention.length === 0) return [toned('good', 'Nothing needs attention.')];
  const rows = attention.map(({ kind, name, project = shown, detail }) => [
    `  ${kind} ${name ?? ''}${aside(project === shown ? '' : `in ${project}`)}`,
    project === shown ? detail : withProject(detail, project),
  ]);
  return [
    toned('bad', 'Needs attention:'),
    ...align(rows),
    ...(moreAttention ? ['  There is more than is listed here.'] : []),
  ];
}
