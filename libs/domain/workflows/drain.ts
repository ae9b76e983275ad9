// A drain is a standing wish that a host be empty. It lasts until the host is uncordoned, so whatever cannot move today
// moves as soon as it can. How it stands is worked out, never stored.
import type { Cluster } from '../cluster';
import { accept, type Context, type Decision, isRefused } from '../decision';
import type { ClusterFact } from '../events';
import { Disruptions, type Objection } from '../group/disruption';
import { aboutHost, type HostRef, hostStream } from '../host/find';
import type { Drain, Host } from '../host/host';
import { isHeard } from '../instance/hosted';
import type { Instance } from '../instance/instance';
import { stop } from '../instance/power';
import { inTurn } from '../instance/steps';
import { migrating } from '../migration/migrate';
import { abortMigration, failedTargets } from '../migration/outcome';
import { type MigrationPlan, planMigration } from '../migration/plan';

export type DrainHost = HostRef & Readonly<{ stop?: boolean }>;
export type EvacuateInstance = Readonly<{ instance: string }>;

/** A drain gives up on an instance after this many of its migrations have failed. */
const MAX_FAILURES = 3;

/** One that is `spared` is not stopped either. */
type Prospect = Readonly<
  { is: 'busy' } | { is: 'movable'; plan: MigrationPlan } | { is: 'blocked'; reason: string; spared?: true }
>;

export type DrainStanding = Readonly<{
  state: 'draining' | 'blocked' | 'drained';
  /** Those to migrate or stop now, the highest priority first. */
  due: readonly Instance[];
  blocked: readonly Readonly<{ instance: string; reason: string }>[];
}>;

/** Asking again gives the instances that it had given up on another try. */
export const drainHost = aboutHost<DrainHost>((host, { stop = false }, cluster) => {
  const { name, drain } = host;
  if (drain?.stop === stop && standingOf(cluster, host, drain).state !== 'blocked') return [];
  const data = { name, stop, since: cluster.position, total: cluster.instances.on(name).instances.size };
  return [{ type: 'host.draining', stream: hostStream(host), data }];
});

/** Migrations that are under way finish. Those that a drain has only queued are dropped. */
export const uncordonHost = aboutHost((host, _command, cluster) => {
  if (!host.cordoned) return [];
  const queued = instancesOn(cluster, host.name).filter(
    ({ migration }) => migration?.phase === 'queued' && migration.drain !== null,
  );
  const abort = abortMigration(cluster, 'the drain was ended', { cancelled: true });
  const uncordoned: ClusterFact = { type: 'host.uncordoned', stream: hostStream(host), data: { name: host.name } };
  return [uncordoned, ...queued.flatMap((instance) => inTurn(instance, abort))];
});

export const finishDrain = aboutHost((host, _command, cluster) =>
  host.drain && !host.drain.done && standingOf(cluster, host, host.drain).state === 'drained'
    ? [{ type: 'host.drained', stream: hostStream(host), data: { name: host.name } }]
    : [],
);

export function evacuateInstance(cluster: Cluster, command: EvacuateInstance, context: Context): Decision {
  const instance = cluster.instances.get(command.instance);
  const [host] = instance?.run ? cluster.hosts.named(instance.run.host) : [];
  if (!instance?.run || !host?.drain) return accept([]);
  const { drain } = host;
  const prospect = prospectOf(cluster, instance, drain, new Disruptions(cluster));
  if (prospect.is === 'movable') {
    return accept([migrating(cluster, instance, instance.run, { ...prospect.plan, drain: drain.since }, context)]);
  }
  const stopping =
    prospect.is === 'blocked' && !prospect.spared && mayStop(cluster, host, drain)
      ? stop(instance, {}, cluster, context)
      : [];
  return isRefused(stopping) ? stopping : accept(stopping);
}

export function standingOf(cluster: Cluster, host: Host, drain: Drain): DrainStanding {
  const { instances, visitors, departures } = cluster.instances.on(host.name);
  const disruptions = new Disruptions(cluster);
  const prospects = [...instances.values()]
    .sort((a, b) => b.spec.priority - a.spec.priority || a.serial - b.serial)
    .map((instance) => ({ instance, ...prospectOf(cluster, instance, drain, disruptions) }));
  const blocked = prospects.filter((prospect) => prospect.is === 'blocked');
  const movable = prospects.filter((prospect) => prospect.is === 'movable');
  const due = movable.length === 0 && mayStop(cluster, host, drain) ? blocked.filter(({ spared }) => !spared) : movable;
  const hasVisitors = visitors.size > 0 && host.liveness === 'up';
  // A takeover has a deadline, and an instance whose new host goes silent is no longer `migrating`, so this ends.
  const isHandingOver = [...departures.values()].some(({ state }) => state === 'migrating');
  const isBusy = due.length > 0 || blocked.length < prospects.length || hasVisitors || isHandingOver;
  return {
    state: isBusy ? 'draining' : blocked.length > 0 ? 'blocked' : 'drained',
    due: due.map(({ instance }) => instance),
    blocked: blocked.map(({ instance, reason }) => ({ instance: instance.spec.name, reason })),
  };
}

const instancesOn = (cluster: Cluster, host: string): Instance[] => [...cluster.instances.on(host).instances.values()];

/** The target of a failed migration holds its room for a moment more. */
const isRoomComing = (cluster: Cluster, host: string): boolean =>
  instancesOn(cluster, host).some(({ remnants }) => remnants.some((remnant) => isHeard(cluster, remnant.host)));

/** A migration that fails gives its room back, so nothing is stopped while one is under way. */
const mayStop = (cluster: Cluster, host: Host, drain: Drain): boolean =>
  drain.stop && host.liveness === 'up' && !instancesOn(cluster, host.name).some(({ migration }) => migration);

function prospectOf(cluster: Cluster, instance: Instance, drain: Drain, disruptions: Disruptions): Prospect {
  const prospect = wayOutOf(cluster, instance, drain);
  if (prospect.is === 'busy' || (prospect.is === 'blocked' && !drain.stop)) return prospect;
  const objection = disruptions.objectionTo(prospect.is === 'movable' ? 'migrate' : 'stop', instance);
  return objection ? heldBackBy(objection) : prospect;
}

const heldBackBy = ({ reason, willPass }: Objection): Prospect =>
  willPass ? { is: 'busy' } : { is: 'blocked', reason, spared: true };

function wayOutOf(cluster: Cluster, instance: Instance, drain: Drain): Prospect {
  const { run, state, reason } = instance;
  if (!run) return { is: 'busy' };
  if (state === 'orphaned' || !isHeard(cluster, run.host)) return { is: 'blocked', reason: reason ?? state };
  if (state === 'paused') return { is: 'blocked', reason: 'it is paused, and only a running instance can migrate' };
  if (state !== 'running' || instance.job) return { is: 'busy' };
  const avoid = failedTargets(run, drain.since);
  if (avoid.length >= MAX_FAILURES || (avoid.length > 0 && run.evacuations?.cancelled)) {
    return { is: 'blocked', reason: `${run.setback ?? 'its migrations failed'}; drain again to retry` };
  }
  const plan = planMigration(cluster, instance, run, { avoid });
  if (!isRefused(plan)) return { is: 'movable', plan };
  const { code, detail } = plan.refusal;
  return code === 'no-room' && isRoomComing(cluster, run.host) ? { is: 'busy' } : { is: 'blocked', reason: detail };
}
