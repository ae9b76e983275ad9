import {
  AS_REQUESTED,
  type HardwareView,
  type InstanceView,
  isoTime,
  type PendingChangeView,
  type PollView,
} from '#libs/contract';
import {
  describeReason,
  type Hardware,
  identityOf,
  imageNameOf,
  type Instance,
  LOCAL_POOL,
  type PendingChange,
  type Poll,
  type Reason,
  reasonFields,
} from '#libs/domain';
import { copierOf, type InstanceSpec } from '#libs/instance-fields';

/** What the instance's own record does not hold. */
export type Live = Readonly<{ reason: Reason | null; stale: boolean; percent: number | null }> &
  Readonly<{ pending: readonly PendingChange[] }> &
  Pick<InstanceView, 'group' | 'member'> &
  Partial<Pick<InstanceView, 'progress' | 'projectId' | 'diskHost'>>;

const pollView = ({ status, error, lastGoodAt }: Poll): PollView => ({
  status,
  error,
  lastGoodAt: lastGoodAt === null ? null : isoTime(lastGoodAt),
});

const UNRECORDED: HardwareView = { version: 1, machine: null, cpu: null, display: null, devices: {} };

function hardwareView(hardware: Hardware): HardwareView {
  if (hardware.version === 1) return UNRECORDED;
  const { nics, growth, ...shown } = hardware;
  return { ...shown, maxCores: growth?.maxCores, maxMemoryMiB: growth?.maxMemoryMiB };
}

function pendingView({ spec }: Instance, { field, applied, why }: PendingChange): PendingChangeView {
  const shown = (has: InstanceSpec): unknown => (field === 'cdroms' ? has.cdroms.map(imageNameOf) : has[field]);
  return { field, applied: shown(applied), wanted: shown(spec), ...reasonFields(why) };
}

const asRequested = copierOf(AS_REQUESTED);

export function instanceView(
  instance: Instance,
  { reason, stale, percent, progress = null, group, member, projectId, diskHost, pending }: Live,
): InstanceView {
  const { spec, run, migration } = instance;
  const forwards = run?.forwards.length ? run.forwards : spec.forwards.map((each) => ({ ...each, hostAddress: null }));
  return {
    id: instance.id,
    uuid: identityOf(instance).uuid,
    name: spec.name,
    project: instance.project,
    projectId,
    user: instance.user,
    state: instance.state,
    reason: reason && describeReason(reason),
    reasonCode: reason?.code ?? null,
    host: run?.host ?? null,
    run: run?.id ?? null,
    stale,
    addresses: run?.addresses ?? [],
    group,
    logicalId: group === null ? null : (instance.member?.logicalId ?? null),
    member,
    createdAt: isoTime(instance.createdAt),
    cores: spec.cores,
    memoryMiB: spec.memoryMiB,
    driver: spec.driver,
    image: spec.image,
    imageDigest: spec.imageDigest,
    storage: spec.storage,
    diskHost:
      instance.state === 'destroyed' ? null : (diskHost ?? (spec.storage === LOCAL_POOL ? instance.home : null)),
    pinnedHost: spec.host,
    forwards,
    diskMiB: spec.diskMiB,
    disks: spec.disks.map(({ name, sizeMiB }) => ({ name, sizeMiB })),
    cdroms: spec.cdroms.map(imageNameOf),
    nics: spec.nics,
    migration: migration && { to: migration.target.host, phase: migration.phase, percent },
    progress,
    job: instance.job?.kind ?? null,
    jobId: instance.job?.id ?? null,
    poll: run?.poll ? pollView(run.poll) : null,
    firmware: spec.firmware,
    cpu: spec.cpu ?? instance.defaultCpu,
    hardware: instance.hardware && hardwareView(instance.hardware),
    pendingChanges: pending.map((change) => pendingView(instance, change)),
    sshKeys: spec.sshKeys,
    manual: spec.manual,
    ...asRequested(spec),
  };
}
