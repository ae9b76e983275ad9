import { AS_REQUESTED, type HardwareView, type InstanceView, isoTime, type PollView } from '#libs/contract';
import {
  describeReason,
  type Hardware,
  identityOf,
  imageNameOf,
  type Instance,
  LOCAL_POOL,
  type Poll,
  type Reason,
} from '#libs/domain';
import { copierOf } from '#libs/instance-fields';

/** What the instance's own record does not hold. */
export type Live = Readonly<{ reason: Reason | null; stale: boolean; percent: number | null }> &
  Pick<InstanceView, 'group' | 'member'> &
  Partial<Pick<InstanceView, 'progress' | 'projectId' | 'diskHost'>>;

const pollView = ({ status, error, lastGoodAt }: Poll): PollView => ({
  status,
  error,
  lastGoodAt: lastGoodAt === null ? null : isoTime(lastGoodAt),
});

const UNRECORDED: HardwareView = { version: 1, machine: null, cpu: null, display: null, devices: {} };

const hardwareView = (hardware: Hardware): HardwareView => (hardware.version === 1 ? UNRECORDED : hardware);

const asRequested = copierOf(AS_REQUESTED);

export function instanceView(
  instance: Instance,
  { reason, stale, percent, progress = null, group, member, projectId, diskHost }: Live,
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
    sshKeys: spec.sshKeys,
    manual: spec.manual,
    ...asRequested(spec),
  };
}
