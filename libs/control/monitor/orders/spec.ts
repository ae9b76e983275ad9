// All that a host needs in order to start a run.
import {
  appliedSpecOf,
  type Cluster,
  disksOf,
  hostNamed,
  identityOf,
  type Instance,
  isEnding,
  type Migration,
  type Nic,
  rangeOf,
  type Run,
} from '#libs/domain';
import { runFieldsOf } from '#libs/instance-fields';
import type { ChangeOrder, NicSpec, RunSpec } from '../../protocol';
import { mediaOf } from './cdrom-orders';
import {
  blobOf,
  diskSpecOf,
  filesMovingWith,
  incomingDiskOf,
  sourceAt,
  tpmStateOf,
  withLayersToFetch,
  withNominalRoot,
} from './disk-orders';

function nicSpecOf(cluster: Cluster, { network: name, mac, address }: Nic): NicSpec {
  const { bridge = null, vlan = null, cidr = null, gateway = null, dns = [] } = cluster.networks.named(name)[0] ?? {};
  const ip = address !== null && cidr !== null ? { address, prefix: rangeOf(cidr).prefix, gateway } : null;
  return { mac, network: name, bridge, vlan, ip, dns: [...dns] };
}

export function specOf(cluster: Cluster, instance: Instance, { guarded }: Run): RunSpec {
  const { project, user, memory, hardware, secrets } = instance;
  const spec = appliedSpecOf(instance);
  const isRecorded = hardware?.version === 2;
  return {
    project,
    projectId: cluster.projects.named(project)[0]?.id,
    user,
    userId: instance.userId,
    ha: guarded,
    variables: blobOf(spec.variablesDigest) ?? undefined,
    tpmState: spec.tpm ? tpmStateOf(spec, disksOf(cluster, instance)[0]) : undefined,
    hardware: isRecorded ? hardware : undefined,
    identity: isRecorded ? identityOf(instance) : undefined,
    image: blobOf(spec.imageDigest),
    disks: withNominalRoot(
      instance,
      disksOf(cluster, instance).map((volume) => diskSpecOf(volume)),
    ),
    cdroms: mediaOf(spec.cdroms),
    nics: spec.nics.map((nic) => nicSpecOf(cluster, nic)),
    sshKeys: [...spec.sshKeys],
    userData: secrets.userData,
    manual: spec.manual,
    resume: memory ? { id: memory.id, storage: spec.storage } : undefined,
    // Last, since V8 takes ten times as long to add fields to a copy.
    ...runFieldsOf(spec),
  };
}

/** A restored log may have a step open that its host has long gone past, which the roll call finds out. */
export function changeOrderOf(cluster: Cluster, instance: Instance, run: Run): ChangeOrder | undefined {
  if (!run.change || isEnding(run) || hostNamed(cluster, run.host)?.awaited) return undefined;
  const { attempt, field, value, hardware } = run.change;
  const after = specOf(cluster, { ...instance, applied: { ...instance.applied, ...value } }, run);
  return { attempt, field, to: { [field]: after[field] }, hardware };
}

/** Undefined while it waits for its source to offer layers. */
export function incomingSpecOf(
  cluster: Cluster,
  instance: Instance,
  { target, copyTo }: Migration,
): RunSpec | undefined {
  const volumes = disksOf(cluster, instance);
  const key = instance.secrets.migrationKey ?? '';
  const isFetching =
    withLayersToFetch(cluster, volumes).length > 0 && hostNamed(cluster, target.host)?.profile?.pools !== undefined;
  const source = isFetching ? sourceAt(cluster, instance.run?.host ?? '', key) : undefined;
  if (isFetching && !source) return undefined;
  const [from, to] = [instance.run, target].map((run) => run && cluster.hosts.named(run.host)[0]?.profile?.portSpace);
  const portsAreFree = from && to && from !== to ? true : undefined;
  const incoming = { key, copyDisks: copyTo !== null, portsAreFree, source, files: source && filesMovingWith(volumes) };
  return {
    ...specOf(cluster, instance, target),
    disks: withNominalRoot(instance, volumes.map(incomingDiskOf)),
    incoming,
  };
}
