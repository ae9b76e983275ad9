import { without } from '../../basics/dictionary';
import type { Reason } from '../../basics/reason';
import { refuse } from '../../basics/refusal';
import type { Cluster, Context, Decision } from '../../cluster';
import { appliedSpecOf } from '../../entities/instance/applied';
import type { Instance } from '../../entities/instance/instance';
import { type Hardware, settledHardware, VERSION_1 } from '../../values/hardware';
import { cloudInitIdOf, type Identity, identityOf } from '../../values/identity';
import {
  imageNameOf,
  type InstanceRequest,
  type Nic,
  ROOT_DISK,
  SERVICE_LABEL,
  withDefaults,
} from '../../values/instance-spec';
import { LOCAL_POOL, SHARED_POOL } from '../../values/stored-file';
import { cdromsWhereFound } from './cdroms';
import { admit, type CreateInstances } from './create';

/** The machine that an export's disks belong to. It has no hardware if it was never placed. */
export type Origin = Readonly<{ identity: Identity; hardware: Hardware | null }>;

export type ImportInstance = CreateInstances &
  Readonly<{
    blobs: Readonly<Record<string, Readonly<{ digest: string; virtualMiB: number }>>>;
    variablesDigest?: string;
    tpmDigest?: string;
    /** An export of 0.1.0 has none. */
    origin?: Origin;
  }>;

/** What an export keeps. The image and the pin are left out: the disks stand alone, and may go to another cluster. */
export function requestOf(instance: Instance): InstanceRequest {
  // A backup of a guest that runs holds the machine that it has, and no change that is pending.
  const [spec, { secrets }] = [appliedSpecOf(instance), instance];
  const { image, imageDigest, variablesDigest, tpmDigest, host, diskMiB, disks, cdroms, hints, ...kept } = spec;
  const { targetHost, ...otherHints } = hints;
  const extras = disks.map(({ name, sizeMiB }) => ({ name, sizeMiB }));
  return {
    ...kept,
    diskMiB: diskMiB ?? undefined,
    disks: extras,
    cdroms: cdroms.map(imageNameOf),
    hints: otherHints,
    userData: secrets.userData,
  };
}

export const originOf = (instance: Instance): Origin => ({
  identity: identityOf(instance),
  hardware: settledHardware(instance),
});

/** The instance that was exported, or an earlier import of it. */
export const stillExists = ({ instances }: Cluster, { cloudInitId }: Identity): boolean =>
  [...instances.values()].some((instance) => cloudInitIdOf(instance) === cloudInitId);

export const whereFree = ({ instances }: Cluster, { network, mac, address }: Partial<Nic>): Partial<Nic> => ({
  network,
  mac: mac && instances.hasMac(mac) ? undefined : mac,
  address: network && address && instances.hasAddress(network, address) ? null : address,
});

export function whatIsTaken(asked: InstanceRequest['nics'] = [], kept: InstanceRequest['nics'] = []): Reason | null {
  const valuesOf = (nics: readonly Partial<Nic>[]): string[] =>
    nics.flatMap(({ mac, address }) => [mac ?? [], address ?? []].flat());
  const taken = valuesOf(asked).filter((value) => !valuesOf(kept).includes(value));
  return taken.length === 0 ? null : { code: 'address-taken', taken };
}

/**
 * A restored guest is the one that was lost: it has its identity, and its MACs and addresses where they are free. If
 * that one still exists, this is a clone, with none of those. A guest with a new identity takes its next boot for its
 * first, so it gets no user data, which would run over all that its disks hold.
 */
export function importInstance(cluster: Cluster, command: ImportInstance, context: Context): Decision {
  const { project, request, blobs, origin, variablesDigest = null, tpmDigest = null } = command;
  const byName = new Map(Object.entries(blobs));
  const root = byName.get(ROOT_DISK);
  if (!root) return refuse('invalid', 'has no root disk', 'body');
  // A copy of a unit's instance is the operator's own.
  const asked = withDefaults({ ...request, labels: without(request.labels ?? {}, SERVICE_LABEL) });
  const disks = asked.disks.map(({ name, sizeMiB }) => {
    const blob = byName.get(name);
    return { name, sizeMiB: Math.max(sizeMiB, blob?.virtualMiB ?? 0), digest: blob?.digest };
  });
  const diskMiB = Math.max(asked.diskMiB ?? 0, root.virtualMiB);
  // An export may come from a cluster with other pools.
  const storage = cluster.pools.termsOf(asked.storage)?.name ?? (asked.ha ? SHARED_POOL : LOCAL_POOL);
  const cdroms = cdromsWhereFound(cluster, project, request.cdroms);
  const spec = { ...asked, storage, imageDigest: root.digest, variablesDigest, tpmDigest, diskMiB, disks, cdroms };
  const isClone = origin !== undefined && stillExists(cluster, origin.identity);
  const identity = isClone ? null : (origin?.identity ?? null);
  const nics = request.nics?.map((nic) => (isClone ? { network: nic.network } : whereFree(cluster, nic)));
  const kept = { ...request, count: undefined, nics, userData: identity ? request.userData : undefined };
  const reason: Reason | null = identity
    ? whatIsTaken(request.nics, nics)
    : { code: 'new-identity', isClone, hadUserData: request.userData !== undefined };
  const status = { goal: 'stopped', reason, identity, hardware: origin ? origin.hardware : VERSION_1 } as const;
  return admit(cluster, { project, request: kept }, spec, status, context);
}
