// What a host is told of the units in its guests.
import {
  type Change,
  charmOf,
  type Cluster,
  exposedPortsOf,
  heldSpecOf,
  hookCountOf,
  hostsOf,
  unitAddressesIn,
  type Instance,
  isHeld,
} from '#libs/domain';
import type { Orders, RunOrder } from '../../protocol';

export function exposureOrderOf(cluster: Cluster, instance: Instance): Pick<RunOrder, 'gate'> | undefined {
  const ports = exposedPortsOf(cluster, instance);
  return ports ? { gate: { ports, project: instance.project } } : undefined;
}

export function hookOrderOf(cluster: Cluster, { id, run }: Instance): Pick<RunOrder, 'hook'> | undefined {
  const unit = run?.want === 'running' ? cluster.units.of(id).find(({ hook }) => hook) : undefined;
  if (!unit?.hook) return undefined;
  const { digest } = charmOf(cluster, unit);
  const more = hookCountOf(unit.hook) - 1;
  const hook = {
    hook: unit.hook.id,
    unit: unit.id,
    charm: { digest, url: `/v1/blobs/${digest}` },
    url: `/v1/hooks/${unit.id}/${unit.hook.id}`,
    timeoutMs: cluster.settings.hookTimeoutMs,
    hold: isHeld(unit),
    ...(more > 0 && { more }),
  };
  return { hook };
}

/** Only guests with addresses on a bridge have any use for them. */
export function trustedAddressesFor(cluster: Cluster, instances: readonly Instance[]): Orders['insiders'] {
  const projects = new Set<string>();
  for (const instance of instances) {
    const [{ id, project }, spec] = [instance, heldSpecOf(instance)];
    if (projects.has(project) || spec.driver === 'sim' || cluster.units.of(id).length === 0) continue;
    if (spec.nics.some(({ network }) => cluster.networks.named(network)[0]?.kind === 'bridge')) projects.add(project);
  }
  return projects.size === 0
    ? undefined
    : Array.from(projects, (project) => ({ project, addresses: unitAddressesIn(cluster, project) }));
}

/** The hosts whose orders a change to a unit or a service alters. */
export function hostsToReorder(cluster: Cluster, change: Change): string[] {
  const hostsOfAll = (units: readonly (Readonly<{ instance: string | null }> | undefined)[]): string[] =>
    units.flatMap((unit) => cluster.instances.get(unit?.instance ?? '') ?? []).flatMap(hostsOf);
  if (change.kind === 'service')
    return change.before?.exposed === change.after.exposed ? [] : hostsOfAll(cluster.units.of(change.after.id));
  if (change.kind !== 'unit') return [];
  const { before, after } = change;
  // Its peers must let a unit in before its hooks call them. On a `user` network its two addresses differ.
  const isNewlyTrusted =
    before?.privateAddress !== after.privateAddress &&
    /^\d/.test(after.privateAddress ?? '') &&
    after.privateAddress === after.publicAddress;
  if (isNewlyTrusted)
    return Array.from(cluster.hosts.values(), ({ name, profile }) => (profile?.bridges.length ? name : [])).flat();
  const isUnchanged =
    !after.removed && (['instance', 'hook', 'ports', 'debug'] as const).every((part) => before?.[part] === after[part]);
  return isUnchanged ? [] : hostsOfAll([before, after]);
}
