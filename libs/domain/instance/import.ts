import type { Cluster } from '../cluster';
import { type Context, type Decision, refuse } from '../decision';
import { without } from '../dictionary';
import { ROOT_DISK } from '../disk/files';
import { admit, type CreateInstances } from './create';
import type { Instance } from './instance';
import { type InstanceRequest, SERVICE_LABEL, withDefaults } from './spec';

export type ImportInstance = CreateInstances &
  Readonly<{ blobs: Readonly<Record<string, Readonly<{ digest: string; virtualMiB: number }>>> }>;

/** What an export keeps. The image and the pin are left out: the disks stand alone, and may go to another cluster. */
export function requestOf({ spec, secrets }: Instance): InstanceRequest {
  const { image, imageDigest, host, diskMiB, disks, hints, ...kept } = spec;
  const { targetHost, ...otherHints } = hints;
  const extras = disks.map(({ name, sizeMiB }) => ({ name, sizeMiB }));
  return { ...kept, diskMiB: diskMiB ?? undefined, disks: extras, hints: otherHints, userData: secrets.userData };
}

/** It gets its old MACs and addresses where they are free, so that a restored guest is the one that was lost. */
export function importInstance(
  cluster: Cluster,
  { project, request, blobs }: ImportInstance,
  context: Context,
): Decision {
  const byName = new Map(Object.entries(blobs));
  const root = byName.get(ROOT_DISK);
  if (!root) return refuse('invalid', 'has no root disk', 'body');
  // A copy of a unit's instance is the operator's own.
  const asked = withDefaults({ ...request, labels: without(request.labels ?? {}, SERVICE_LABEL) });
  const disks = asked.disks.map(({ name, sizeMiB }) => {
    const blob = byName.get(name);
    return { name, sizeMiB: Math.max(sizeMiB, blob?.virtualMiB ?? 0), digest: blob?.digest };
  });
  const spec = { ...asked, imageDigest: root.digest, diskMiB: Math.max(asked.diskMiB ?? 0, root.virtualMiB), disks };
  const nics = request.nics?.map(({ network, mac, address }) => ({
    network,
    mac: mac && cluster.instances.hasMac(mac) ? undefined : mac,
    address: network && address && cluster.instances.hasAddress(network, address) ? null : address,
  }));
  return admit(cluster, { project, request: { ...request, count: undefined, nics } }, spec, 'stopped', context);
}
