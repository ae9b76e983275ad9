// All that a host needs in order to start a run.
import {
  type Cluster,
  disksOf,
  identityOf,
  type Instance,
  type Migration,
  type Nic,
  rangeOf,
  type Run,
} from '#libs/domain';
import { runFieldsOf } from '#libs/instance-fields';
import type { DiskSpec, JobOrder, NicSpec, RunSpec } from '../../protocol';

const blobOf = (digest: string | null): RunSpec['image'] =>
  digest === null ? null : { digest, url: `/v1/blobs/${digest}` };

export const diskSpecsOf = (instance: Instance): DiskSpec[] =>
  disksOf(instance).map(({ id, name, sizeMiB, exists, digest }) => ({
    id,
    name,
    sizeMiB,
    exists,
    storage: instance.spec.storage,
    image: blobOf(digest),
  }));

export const variablesOf = ({ spec }: Instance): JobOrder['variables'] =>
  spec.firmware === 'uefi' ? { image: blobOf(spec.variablesDigest) } : undefined;

function nicSpecOf(cluster: Cluster, { network: name, mac, address }: Nic): NicSpec {
  const { bridge = null, vlan = null, cidr = null, gateway = null, dns = [] } = cluster.networks.named(name)[0] ?? {};
  const ip = address !== null && cidr !== null ? { address, prefix: rangeOf(cidr).prefix, gateway } : null;
  return { mac, network: name, bridge, vlan, ip, dns: [...dns] };
}

export function specOf(cluster: Cluster, instance: Instance, { guarded }: Run): RunSpec {
  const { spec, project, user, memory, hardware, secrets } = instance;
  const isRecorded = hardware?.version === 2;
  return {
    project,
    projectId: cluster.projects.named(project)[0]?.id,
    user,
    userId: instance.userId,
    ha: guarded,
    variables: blobOf(spec.variablesDigest) ?? undefined,
    hardware: isRecorded ? hardware : undefined,
    identity: isRecorded ? identityOf(instance) : undefined,
    image: blobOf(spec.imageDigest),
    disks: diskSpecsOf(instance),
    nics: spec.nics.map((nic) => nicSpecOf(cluster, nic)),
    sshKeys: [...spec.sshKeys],
    userData: secrets.userData,
    manual: spec.manual,
    resume: memory ? { id: memory.id, storage: spec.storage } : undefined,
    // Last, since V8 takes ten times as long to add fields to a copy.
    ...runFieldsOf(spec),
  };
}

export function incomingSpecOf(cluster: Cluster, instance: Instance, { target, copyTo }: Migration): RunSpec {
  const copy = copyTo && { ...instance, volume: target.id, madeDisks: 0, spec: { ...instance.spec, storage: copyTo } };
  const [from, to] = [instance.run, target].map((run) => run && cluster.hosts.named(run.host)[0]?.profile?.portSpace);
  const portsAreFree = from && to && from !== to ? true : undefined;
  const incoming = { key: instance.secrets.migrationKey ?? '', copyDisks: copyTo !== null, portsAreFree };
  return { ...specOf(cluster, copy ?? instance, target), incoming };
}
