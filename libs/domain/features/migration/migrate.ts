import { isRefused, refuse } from '../../basics/refusal';
import { accept, type Cluster, type ClusterFact, type Context, type Decision } from '../../cluster';
import { withDetails } from '../../entities/instance/events';
import type { Instance, Migration, Run } from '../../entities/instance/instance';
import { inTurn } from '../../entities/instance/steps';
import { volumeChanged } from '../../entities/volume/volume';
import { aboutInstance, wrongState } from '../instances/find';
import { newKey } from '../jobs/begin';
import { cancelling } from '../jobs/cancel';
import { abortMigration, progressed } from '../runs/end-migration';
import { newRun, stepWithRun } from '../runs/with-run';
import { findPool } from '../volumes/find';
import { locationOf } from './move-disks';
import { moveStopped } from './move-stopped';
import { type MigrationPlan, type MigrationRequest, planMigration } from './plan';

export type BeginMigration = Readonly<{ instance: string }>;

export const freeSlotsOn = (cluster: Cluster, host: string): number =>
  cluster.settings.maxMigrations - cluster.instances.on(host).migrations;

const hasSlot = (cluster: Cluster, ...hosts: string[]): boolean =>
  hosts.every((host) => freeSlotsOn(cluster, host) > 0);

export const migrateInstance = aboutInstance<MigrationRequest>((instance, command, cluster, context) => {
  const { run, migration, state, spec, goal } = instance;
  const pool = command.storage === undefined ? undefined : findPool(cluster, command.storage, 'storage');
  if (pool && isRefused(pool)) return pool;
  const request = { host: command.host, storage: pool?.name };
  if (!run && goal !== 'destroyed') return moveStopped(cluster, instance, request, context);
  const [asked] = request.host === undefined ? [] : cluster.hosts.matching(request.host);
  const isSameHost = request.host === undefined || asked?.name === migration?.target.host;
  const isSameStorage = request.storage === undefined || request.storage === (migration?.copyTo ?? spec.storage);
  if (migration && isSameHost && isSameStorage) return [];
  if (state !== 'running' || !run) return wrongState(instance, 'migrate', 'running', 'suspended', 'stopped');
  const plan = planMigration(cluster, instance, run, request);
  return isRefused(plan) ? plan : migrating(cluster, instance, run, { ...plan, drain: null }, context);
});

export function migrating(
  cluster: Cluster,
  instance: Instance,
  run: Run,
  { host, copyTo, moves, drain }: MigrationPlan & Pick<Migration, 'drain'>,
  { newId }: Context,
): ClusterFact[] {
  const target = newRun(newId(), host, instance.spec.ha);
  const phase = !run.change && hasSlot(cluster, run.host, host) ? 'preparing' : 'queued';
  const migration = { target, phase, copyTo, drain, endpoint: null, sent: false, received: false } as const;
  const fact = stepWithRun(cluster, 'instance.migrating', instance, { run: { ...run, setback: undefined }, migration });
  const copies = moves.map((move) =>
    volumeChanged(move.volume, { movingTo: locationOf(cluster, move, target.id, host) }),
  );
  return [{ ...withDetails(fact, { from: run.host, to: host }), private: { migrationKey: newKey(newId) } }, ...copies];
}

export function beginMigration(cluster: Cluster, command: BeginMigration): Decision {
  const instance = cluster.instances.get(command.instance);
  if (!instance?.run || instance.migration?.phase !== 'queued') return accept([]);
  const { run, migration } = instance;
  if (cluster.hosts.named(migration.target.host)[0]?.cordoned)
    return accept(inTurn(instance, abortMigration(cluster, 'that host was cordoned while it waited')));
  if (run.change || !hasSlot(cluster, run.host, migration.target.host)) return refuse('conflict', 'it is not its turn');
  return accept([progressed(cluster, instance, run, { ...migration, phase: 'preparing' })]);
}

/** After the switch-over it is too late, and saying that it was cancelled would mislead. */
export const cancelMigration = aboutInstance((instance, _command, cluster, { actor }) => {
  const why = `${actor} asked for that`;
  if (instance.job?.kind === 'move') return cancelling(cluster.jobs.get(instance.job.id), why, true);
  return instance.migration
    ? inTurn(instance, abortMigration(cluster, why, { cancelled: true }))
    : wrongState(instance, 'cancel a migration', 'migrating, before the switch-over');
});
