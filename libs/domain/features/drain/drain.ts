// A drain is a standing wish that a host be empty. It lasts until the host is uncordoned, so whatever cannot move today
// moves as soon as it can. How it stands is worked out, never stored.
import { reasonFields, worded } from '../../basics/reason';
import { isRefused } from '../../basics/refusal';
import { accept, type Cluster, type Context, type Decision } from '../../cluster';
import { type Drain, type Host, hostFact, hostStream } from '../../entities/host/host';
import type { Instance } from '../../entities/instance/instance';
import { aboutHost } from '../hosts/find';
import { stop } from '../instances/power';
import { migrating } from '../migration/migrate';
import { planMigration } from '../migration/plan';
import { abortMigration, failedTargets } from '../runs/end-migration';
import { type Blocked, diskProgressOf, restingOn } from './disks';
import { type DrainAction, DrainPlanner, type DrainWaits } from './planner';
import { activeDrainOf, SHUTDOWN_DRAIN } from './shutdown';

export type EvacuateInstance = Readonly<{ instance: string }>;

export type DrainProgress = Readonly<{
  state: 'draining' | 'blocked' | 'drained';
  /** Those to migrate or stop now, the highest priority first. */
  due: readonly Instance[];
  /** The ids of the stopped instances and the volumes whose data is to move now. */
  dueDisks: readonly string[];
  /** Worked out when it is read. */
  blocked: readonly Blocked[];
  /** With `space`, any change to a host, a pool, a volume or a job could. */
  waitsFor: DrainWaits & Readonly<{ space: boolean }>;
}>;

/** What has become of the instances that a drain began with. `disksLeft` also counts those that were stopped before. */
export type DrainTally = Readonly<{ remaining: number; moved: number; stopped: number; disksLeft: number }>;

/** Asking again gives the instances that it had given up on another try. */
export const drainHost = aboutHost<Readonly<{ stop?: boolean }>>((host, { stop = false }, cluster) => {
  const { name, drain } = host;
  if (drain?.stop === stop && drainProgressOf(cluster, host, drain).state !== 'blocked') return [];
  const present = cluster.instances.guestsOn(name).map(({ id }) => id);
  const instances = [...new Set([...(drain?.instances ?? []), ...present])];
  const data = { name, stop, since: cluster.position, total: instances.length, instances };
  return [{ type: 'host.draining', stream: hostStream(host), data }];
});

/** Migrations that are under way finish. Those that a drain has only queued are dropped. */
export const uncordonHost = aboutHost((host, _command, cluster) => {
  if (!host.cordoned) return [];
  const isQueued = ({ migration }: Instance): boolean =>
    migration?.phase === 'queued' && migration.drain !== null && migration.drain !== SHUTDOWN_DRAIN.since;
  const queued = cluster.instances.guestsOn(host.name).filter(isQueued);
  const abort = abortMigration(cluster, 'the drain was ended', { cancelled: true });
  return [hostFact('host.uncordoned', host), ...queued.flatMap((instance) => abort(instance) ?? [])];
});

export const finishDrain = aboutHost((host, _command, cluster) =>
  host.drain && !host.drain.done && drainProgressOf(cluster, host, host.drain).state === 'drained'
    ? [hostFact('host.drained', host)]
    : [],
);

export function evacuateInstance(cluster: Cluster, command: EvacuateInstance, context: Context): Decision {
  const instance = cluster.instances.get(command.instance);
  const [host] = instance?.run ? cluster.hosts.named(instance.run.host) : [];
  const drain = host && activeDrainOf(host);
  if (!instance?.run || !host || !drain) return accept([]);
  const { run } = instance;
  const action = new DrainPlanner(cluster, host, drain).of(instance);
  if (action.is === 'movable') {
    const plan = planMigration(cluster, instance, run, { avoid: failedTargets(run, drain.since) });
    if (isRefused(plan)) return plan;
    return accept(migrating(cluster, instance, run, { ...plan, drain: drain.since }, context));
  }
  if (action.is !== 'blocked' || action.spared || !mayStop(cluster, host, drain)) return accept([]);
  const marked = { ...instance, run: { ...run, stoppedFor: worded({ code: 'stopped-by-drain', host: host.name }) } };
  const stopping = stop(marked, {}, cluster, context);
  return isRefused(stopping) ? stopping : accept(stopping);
}

export function drainProgressOf(cluster: Cluster, host: Host, drain: Drain): DrainProgress {
  const { instances, visitors, departures } = cluster.instances.on(host.name);
  const planner = new DrainPlanner(cluster, host, drain);
  const movable: Instance[] = [];
  const blocked: (Extract<DrainAction, { is: 'blocked' }> & Readonly<{ instance: Instance }>)[] = [];
  for (const instance of instances.values()) {
    const action = planner.of(instance);
    if (action.is === 'movable') movable.push(instance);
    if (action.is === 'blocked')
      blocked.push({ is: 'blocked', obstacle: action.obstacle, spared: action.spared, instance });
  }
  const isStopping = movable.length === 0 && mayStop(cluster, host, drain);
  const due = isStopping ? blocked.filter(({ spared }) => !spared).map(({ instance }) => instance) : movable;
  const hasVisitors = visitors.size > 0 && host.liveness === 'up';
  // A takeover has a deadline, and an instance whose new host goes silent is no longer `migrating`, so this ends.
  const isHandingOver = [...departures.values()].some(({ state }) => state === 'migrating');
  const disks = diskProgressOf(cluster, host, drain);
  const isBusy = due.length > 0 || blocked.length < instances.size || hasVisitors || isHandingOver || disks.isBusy;
  // To have what cannot move stopped is to have its disks left.
  const stuck = drain.stop ? [] : disks.blocked;
  return {
    state: isBusy ? 'draining' : blocked.length + stuck.length > 0 ? 'blocked' : 'drained',
    dueDisks: disks.due,
    due: due.sort(byUrgency),
    waitsFor: { ...planner.waitsFor, space: disks.isBusy || disks.blocked.length > 0 },
    get blocked() {
      return blocked
        .sort((a, b) => byUrgency(a.instance, b.instance))
        .map(({ instance: { spec, project }, obstacle }) => ({
          instance: spec.name,
          project,
          ...reasonFields(planner.reasonFor(obstacle)),
        }))
        .concat(stuck);
    },
  };
}

/** Whether a host that is shutting down has cause to wait before it powers off its guests. */
export const hasGuestsToMove = (cluster: Cluster, host: Host): boolean =>
  drainProgressOf(cluster, host, SHUTDOWN_DRAIN).state === 'draining';

export function drainTallyOf(cluster: Cluster, { name }: Host, drain: Drain): DrainTally {
  const { instances } = cluster;
  const occupancy = instances.on(name);
  const runs = drain.instances.map((id) => instances.get(id)?.run);
  return {
    remaining: occupancy.instances.size,
    moved: runs.filter((run) => run && run.host !== name).length,
    stopped: runs.filter((run) => run === null).length,
    disksLeft: restingOn(cluster, name).length,
  };
}

const byUrgency = (a: Instance, b: Instance): number => b.spec.priority - a.spec.priority || a.serial - b.serial;

/** A migration that fails gives its room back, so nothing is stopped while one is under way. */
const mayStop = (cluster: Cluster, host: Host, drain: Drain): boolean =>
  drain.stop && host.liveness === 'up' && !cluster.instances.guestsOn(host.name).some(({ migration }) => migration);
