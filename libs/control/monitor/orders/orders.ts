import {
  type Cluster,
  disksOf,
  groupOf,
  hasGuestsToMove,
  type HealthPolicy,
  healthPolicyOf,
  type Host,
  type Instance,
  isShuttingDown,
  memoryIdOf,
  preferencesOf,
  PROTOCOL,
  type Run,
  unfailedDrainOf,
} from '#libs/domain';
import type { Grant, Orders, RunOrder, RunSpec, ShortOrders } from '../../protocol';
import { jobOrdersOf, offersOf, poolOrdersOf } from './disk-orders';
import { networkOrdersOf } from './network-orders';
import { changeOrderOf, incomingSpecOf, specOf } from './spec';
import { exposureOrderOf, hookOrderOf, trustedAddressesFor } from './unit-orders';

// These keep the orders inside one message. What is left out follows as the host gets through the rest.
const SPEC_BUDGET_BYTES = 512 * 1024;
const PREFERENCES_BUDGET_BYTES = 192 * 1024;
const MAX_PURGES = 1000;
const MAX_STRAYS = 500;

/** Only what users wrote is measured. Of the rest, each part is smaller than this allows. */
const mostBytesOf = ({ userData, sshKeys, disks, nics, forwards }: RunSpec): number =>
  2048 +
  800 * disks.length +
  400 * nics.length +
  80 * forwards.length +
  (userData === undefined && sshKeys.length === 0 ? 0 : Buffer.byteLength(JSON.stringify([userData, sshKeys])));

/**
 * All that should be on a host. `strays` maps each run that must not be to its instance. The host has the preferences
 * of the instances that have had no event since the position `knownUpTo`.
 */
export function ordersFor(
  cluster: Cluster,
  host: Host,
  strays: ReadonlyMap<string, string>,
  mayStart = true,
  knownUpTo = 0,
): Orders {
  const { instances, visitors, migrations } = cluster.instances.on(host.name);
  const runs: RunOrder[] = [];
  const policies = new Map<string, HealthPolicy>();
  let budgetBytes = mayStart ? SPEC_BUDGET_BYTES : 0;
  let preferencesBudgetBytes = PREFERENCES_BUDGET_BYTES;
  const tell = (order: RunOrder, { spec, position }: Instance, isNew: boolean): RunOrder => {
    if ((position <= knownUpTo && !isNew) || preferencesBudgetBytes <= 0) return order;
    order.preferences = preferencesOf(spec);
    preferencesBudgetBytes -= Buffer.byteLength(JSON.stringify(order.preferences));
    return order;
  };
  const add = (order: RunOrder, toStart?: () => RunSpec | undefined): void => {
    const spec = budgetBytes > 0 ? toStart?.() : undefined;
    if (spec) budgetBytes -= mostBytesOf(spec);
    if (spec && budgetBytes > 0) order.spec = spec;
    runs.push(order);
  };
  for (const instance of instances.values()) {
    const { run } = instance;
    if (!run) continue;
    const isNew = run.want === 'running' && run.reportedAfter === null;
    const policy =
      run.want === 'running' && instance.member ? healthPolicyOf(groupOf(cluster, instance), instance) : null;
    if (policy && !policies.has(policy.id)) {
      policies.set(policy.id, policy);
      budgetBytes -= Buffer.byteLength(JSON.stringify(policy));
    }
    const order = orderOf(cluster, instance, run, policy);
    if (cluster.units.hasAnyOf(instance.id))
      Object.assign(order, exposureOrderOf(cluster, instance), hookOrderOf(cluster, instance));
    add(tell(order, instance, isNew), isNew ? () => specOf(cluster, instance, run) : undefined);
  }
  for (const [run, instance] of visitors) {
    const { id, migration } = instance;
    if (migration?.target.id !== run) add({ run, instance: id, want: 'gone' });
    else if (migration.phase !== 'queued') {
      const toStart = migration.phase === 'preparing' ? () => incomingSpecOf(cluster, instance, migration) : undefined;
      add(
        {
          run,
          instance: id,
          want: 'running',
          hold: true,
          clients: migration.target.clients,
          ...exposureOrderOf(cluster, instance),
        },
        toStart,
      );
    }
  }
  for (const [run, instance] of [...strays].slice(0, MAX_STRAYS)) {
    if (!instances.has(run) && !visitors.has(run)) add({ run, instance, want: 'gone' });
  }
  return {
    protocol: PROTOCOL,
    generation: cluster.root.generation,
    position: cluster.position,
    heartbeatMs: cluster.settings.heartbeatMs,
    stopGraceMs: cluster.settings.stopGraceMs,
    shutdown: isShuttingDown(host) ? shutdownOrderOf(cluster, host) : undefined,
    runs,
    care: policies.size === 0 ? undefined : [...policies.values()],
    insiders:
      cluster.units.size === 0
        ? undefined
        : trustedAddressesFor(cluster, [...instances.values(), ...visitors.values()]),
    networks: networkOrdersOf(cluster),
    jobs: unlessEmpty(jobOrdersOf(cluster, host.name)),
    offers: unlessEmpty(
      offersOf(
        cluster,
        host.name,
        migrations === 0 ? [] : [...instances.values()].filter(({ migration }) => migration),
      ),
    ),
    pools: unlessEmpty(poolOrdersOf(cluster, host.name)),
    purge: host.purge.slice(0, MAX_PURGES),
  };
}

export const shortOrdersFor = ({ root, position }: Cluster, boot: string, lease?: Grant): ShortOrders => ({
  protocol: PROTOCOL,
  generation: root.generation,
  position,
  boot,
  lease,
});

const shutdownOrderOf = (cluster: Cluster, host: Host): Orders['shutdown'] => ({
  moving: hasGuestsToMove(cluster, host),
  preparing: [...cluster.instances.on(host.name).instances.values()].some(
    ({ migration }) => migration?.phase === 'preparing',
  ),
});

function orderOf(cluster: Cluster, instance: Instance, run: Run, policy: HealthPolicy | null): RunOrder {
  const { id, spec, migration, secrets } = instance;
  const order: RunOrder = { run: run.id, instance: id, want: run.want };
  if (run.clients) order.clients = run.clients;
  if (policy) order.care = policy.id;
  const drain = policy && unfailedDrainOf(run);
  if (drain) order.drain = drain.attempt;
  if (run.change) order.change = changeOrderOf(cluster, instance, run);
  if (run.want === 'suspended' && run.change) order.want = run.paused?.reason === null ? 'paused' : 'running';
  else if (run.want === 'suspended' && run.saveAttempt !== undefined) {
    order.save = { attempt: run.saveAttempt, to: { id: memoryIdOf(run), storage: spec.storage } };
  }
  if (migration?.endpoint && secrets.migrationKey !== undefined) {
    const { target, endpoint: to } = migration;
    const maxMiBPerSecond = cluster.settings.migrationMiBPerSecond;
    const disks = disksOf(cluster, instance).flatMap(({ movingTo, shortName }) => (movingTo ? shortName : []));
    order.send = { attempt: target.id, to, key: secrets.migrationKey, maxMiBPerSecond, disks: unlessEmpty(disks) };
  }
  return order;
}

const unlessEmpty = <Item>(items: Item[]): Item[] | undefined => (items.length === 0 ? undefined : items);
