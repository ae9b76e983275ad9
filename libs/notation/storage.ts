import type { JobView, PoolView, TrashView, VolumeView } from '#libs/contract';
import { type Condition, type Tone, toned } from './conditions';
import { progressOf } from './instance-parts';
import { aside, marks, mebibytes } from './phrases';

const VOLUME_TONES: Readonly<Record<VolumeView['state'], Tone>> = {
  available: 'faint',
  attached: 'good',
  creating: 'busy',
  attaching: 'busy',
  detaching: 'busy',
  moving: 'busy',
  restoring: 'busy',
  destroyed: 'faint',
};

export const volumeCondition = ({ state }: Pick<VolumeView, 'state'>): Condition => toned(VOLUME_TONES[state], state);

export const sizeOf = ({ sizeMiB }: Readonly<{ sizeMiB: number | null }>): string | null =>
  sizeMiB === null ? null : mebibytes(sizeMiB);

/** Such as `local on host-1`. */
export const locationOf = ({ pool, host }: Pick<VolumeView, 'pool' | 'host'>): string =>
  host === null ? pool : `${pool} on ${host}`;

export const volumeOptionsOf = (volume: VolumeView): string =>
  marks({ keep: volume.keep, protected: volume.protected });

/** What udev puts before a disk's serial number. */
const ID_PREFIXES = { virtio: 'virtio-', scsi: 'scsi-0QEMU_QEMU_HARDDISK_', sata: 'ata-QEMU_HARDDISK_' } as const;

export const guestPathOf = ({ shortName, bus }: VolumeView): string | null =>
  shortName && `/dev/disk/by-id/${ID_PREFIXES[bus ?? 'virtio']}${shortName}`;

const JOB_TONES: Readonly<Record<JobView['state'], Tone>> = {
  queued: 'busy',
  running: 'busy',
  done: 'good',
  failed: 'bad',
  cancelled: 'faint',
};

/** The domain's own list takes too long to load. The compiler keeps this one whole. */
export const JOB_STATES = Object.keys(JOB_TONES) as readonly JobView['state'][];

export const jobCondition = ({ state }: JobView): Condition => toned(JOB_TONES[state], state);

export const isUnderWay = ({ state }: JobView): boolean => state === 'queued' || state === 'running';

/** Such as `copying: 1 GiB of 4 GiB`. */
export function jobProgressOf({ doing, doneBytes, totalBytes }: JobView): string {
  const hasAmount = doing !== null && doneBytes !== null && (doneBytes > 0 || totalBytes !== null);
  return hasAmount ? progressOf({ progress: { doing, doneBytes, totalBytes } }) : (doing ?? '');
}

export const poolKindOf = ({ kind, shared }: PoolView): string => kind + aside(marks({ shared }));

/** Such as `host-1: the folder is missing`. */
export const poolFaultsOf = ({ byHost = [] }: PoolView): string[] =>
  byHost.flatMap(({ host, fault }) => (fault === null ? [] : `${host}: ${fault}`));

export const trashedOf = ({ kind, name }: TrashView): string =>
  kind === 'revert' || kind === 'restore' ? `the disks of ${name} from before a ${kind}` : `the ${kind} ${name}`;
