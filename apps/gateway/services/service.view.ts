import {
  type CharmView,
  isoTime,
  type RelationView,
  type ServiceView,
  type TroubleView,
  type UnitView,
} from '#libs/contract';
import {
  type Charm,
  type Cluster,
  descriptorOf,
  farEndTroubleOf,
  formatPorts,
  hookNameOf,
  isHeld,
  reasonFields,
  type Relation,
  type Service,
  settingsInEffect,
  type Unit,
  unitReasonOf,
  unitStateOf,
  unitTroubleOf,
} from '#libs/domain';
import { adviceIn } from '#libs/notation';

export const charmView = (charm: Charm): CharmView => ({
  id: charm.url,
  name: charm.name,
  project: charm.project,
  revision: charm.revision,
  summary: charm.summary,
  description: charm.description,
  series: charm.series,
  subordinate: charm.subordinate,
  endpoints: charm.endpoints,
  options: charm.options,
  digest: charm.digest,
  sizeBytes: charm.sizeBytes,
  createdAt: isoTime(charm.createdAt),
});

function reachableAt(cluster: Cluster, { service, instance, ports, publicAddress, privateAddress }: Unit): string[] {
  const run = cluster.instances.get(instance ?? '')?.run;
  if (!run || !cluster.services.get(service)?.exposed) return [];
  if (publicAddress !== null && publicAddress === privateAddress)
    return ports.map((range) => `${publicAddress}:${formatPorts(range)}`);
  return run.forwards
    .filter(({ guestPort, protocol }) =>
      ports.some((range) => range.protocol === protocol && range.from <= guestPort && guestPort <= range.to),
    )
    .map(({ hostAddress, hostPort, protocol }) => `${publicAddress ?? hostAddress}:${hostPort}/${protocol}`);
}

const troubleView = (project: string, trouble: TroubleView | null): TroubleView | null =>
  trouble && { code: trouble.code, detail: trouble.detail, advice: adviceIn(project, trouble.advice) };

/** The answer to a command may be of a unit that has gone since, with its service and its charm. */
export function unitView(cluster: Cluster, unit: Unit): UnitView {
  const { hook, debug, goal } = unit;
  return {
    id: unit.id,
    name: unit.name,
    project: unit.project,
    state: unit.removed ? 'removed' : unitStateOf(unit),
    ...reasonFields(cluster.units.get(unit.id) ? unitReasonOf(cluster, unit) : null),
    trouble: cluster.units.get(unit.id) ? troubleView(unit.project, unitTroubleOf(cluster, unit)) : null,
    removing: goal === 'removed' || goal === 'abandoned' || cluster.services.get(unit.service)?.goal !== 'kept',
    instance: cluster.instances.get(unit.instance ?? '')?.spec.name ?? null,
    charm: cluster.charms.get(unit.charm)?.url ?? null,
    constraints: unit.constraints,
    publicAddress: unit.publicAddress,
    privateAddress: unit.privateAddress,
    ports: unit.ports.map(formatPorts),
    reachableAt: reachableAt(cluster, unit),
    container: unit.container,
    workload: unit.workload,
    applicationVersion: unit.applicationVersion,
    hook: hook && {
      id: hook.id,
      name: hookNameOf(hook.duty),
      held: isHeld(unit),
    },
    debug: debug && { session: debug.session, user: debug.user, hooks: debug.hooks },
  };
}

function firstTroubleOf(units: readonly UnitView[]): TroubleView | null {
  const { name, trouble } = units.find((unit) => unit.trouble) ?? {};
  return trouble ? { code: trouble.code, detail: `${name ?? ''}: ${trouble.detail}`, advice: trouble.advice } : null;
}

export function serviceView(cluster: Cluster, service: Service): ServiceView {
  const charm = cluster.charms.get(service.charm);
  const units = cluster.units
    .of(service.id)
    .sort((a, b) => a.number - b.number)
    .map((unit) => unitView(cluster, unit));
  const removing = service.goal !== 'kept';
  const trouble = troubleView(service.project, farEndTroubleOf(cluster, service)) ?? firstTroubleOf(units);
  return {
    id: service.id,
    name: service.name,
    project: service.project,
    charm: charm?.url ?? null,
    subordinate: service.subordinate,
    config: service.secrets.erased ? {} : settingsInEffect(charm?.options ?? {}, service.secrets.settings),
    constraints: service.constraints,
    exposed: service.exposed,
    template: service.template,
    removing,
    settled: !removing && !trouble && units.every(({ reason }) => reason === null),
    trouble,
    units,
    createdAt: isoTime(service.createdAt),
  };
}

export const relationView = (relation: Relation): RelationView => ({
  id: relation.id,
  number: relation.serial,
  project: relation.project,
  endpoints: relation.ends.map(descriptorOf),
  interface: relation.interface,
  scope: relation.scope,
  removing: relation.isEnding,
});
