// Where a unit is, and who may reach it.
import type { Cluster } from '../../../cluster';
import { appliedSpecOf } from '../../../entities/instance/applied';
import type { Instance } from '../../../entities/instance/instance';
import { isAddress } from '../../../entities/network/ipv4';
import type { PortRange } from '../../../values/hook-report';
import { kindOfNic } from '../../networks/manage';
import { serviceOf } from '../find';

export type Addresses = Readonly<{ privateAddress: string; publicAddress: string }>;

/**
 * On a bridge, both are the guest's own. On a `user` network its own is of use to nobody else, and the public one is its
 * host's. Gives null until they are known.
 */
export function addressesOf(cluster: Cluster, instance: Instance): Addresses | null {
  const [{ run }, spec] = [instance, appliedSpecOf(instance)];
  if (!run || run.runningSince === null) return null;
  const bridged = spec.nics.find((nic) => kindOfNic(cluster, nic) === 'bridge');
  const isBehindNat = (address: string): boolean => spec.nics.length > 1 && /^10\.0\.\d\d?\.15$/.test(address);
  const reported = bridged ? run.addresses.find((address) => !isBehindNat(address)) : run.addresses[0];
  // A guest that is never asked for an address goes by its name.
  const own =
    bridged?.address ??
    reported ??
    (spec.driver === 'sim' || spec.manual || spec.nics.length === 0 ? spec.name : undefined);
  if (own === undefined) return null;
  return {
    privateAddress: own,
    publicAddress: bridged ? own : (cluster.hosts.named(run.host)[0]?.profile?.forwardAddress ?? own),
  };
}

/** The ports of a guest that may be reached from outside, or null if it has no units and so no such rule. */
export function exposedPortsOf(cluster: Cluster, { id }: Instance): PortRange[] | null {
  const units = cluster.units.of(id);
  return units.length === 0 ? null : units.flatMap((unit) => (serviceOf(cluster, unit).exposed ? unit.ports : []));
}

/** The addresses on bridges of a project's units, which may reach any port of each other. */
export function unitAddressesIn(cluster: Cluster, project: string): string[] {
  const addresses = new Set<string>();
  for (const unit of cluster.units.values()) {
    const instance = unit.project === project ? cluster.instances.get(unit.instance ?? '') : undefined;
    for (const nic of instance ? appliedSpecOf(instance).nics : []) {
      const address = nic.address ?? (kindOfNic(cluster, nic) === 'bridge' ? unit.privateAddress : null);
      if (address !== null && isAddress(address)) addresses.add(address);
    }
  }
  return [...addresses];
}
