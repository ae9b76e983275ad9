// The hardware that a new instance gets where its request names none: what a stock installer of its system can use.
import { copierOf, DEFAULT_SPEC, type InstanceSpec, pick, type System } from '#libs/instance-fields';
import { refuse, type Refused } from '../basics/refusal';

const REMEMBERED = ['os', 'diskBus', 'nicModel', 'secureBoot', 'tpm', 'clockZone'] as const;

/** What the system on a disk was installed with, besides its firmware. */
export type MachineNeeds = Pick<InstanceSpec, (typeof REMEMBERED)[number]>;

type Machine = MachineNeeds & Pick<InstanceSpec, 'firmware' | 'cores' | 'memoryMiB'>;
type OfImage = Pick<Machine, 'firmware'> & Readonly<{ machine?: MachineNeeds }>;

/** Debian's signed GRUB runs out of memory in 256 MiB. */
const SIGNED_BOOT_MIB = 512;

const WITHOUT_VIRTIO = { diskBus: 'sata', nicModel: 'e1000e' } as const;

/** The installer of Windows 11 refuses a machine with less than 2 cores and 4 GiB. */
const BY_SYSTEM: Readonly<Record<System, Partial<Machine>>> = {
  linux: {},
  windows: { ...WITHOUT_VIRTIO, firmware: 'uefi', secureBoot: true, tpm: true, cores: 2, memoryMiB: 4096 },
  other: WITHOUT_VIRTIO,
};

/** What is asked for comes first, then what its image remembers, unless that is of another system, then its system's. */
export function machineDefaults(request: Partial<Machine>, image?: OfImage): Machine {
  const os = request.os ?? image?.machine?.os ?? DEFAULT_SPEC.os;
  const usual = {
    ...DEFAULT_SPEC,
    ...(image && { firmware: image.firmware }),
    ...BY_SYSTEM[os],
    ...(image?.machine?.os === os && { ...image.machine, firmware: image.firmware }),
  };
  const { cores = usual.cores, diskBus = usual.diskBus, nicModel = usual.nicModel } = request;
  const { firmware = request.secureBoot || request.tpm ? 'uefi' : usual.firmware } = request;
  const { secureBoot = firmware === 'uefi' && usual.secureBoot, tpm = firmware === 'uefi' && usual.tpm } = request;
  const { memoryMiB = Math.max(usual.memoryMiB, secureBoot || tpm ? SIGNED_BOOT_MIB : 0) } = request;
  const { clockZone = usual.clockZone } = request;
  return { os, cores, memoryMiB, diskBus, nicModel, firmware, secureBoot, tpm, clockZone };
}

const copyNeeds = copierOf(REMEMBERED);

/** For an image of that guest to remember. Undefined if it needs nothing but the defaults. */
export function machineNeedsOf(spec: InstanceSpec): MachineNeeds | undefined {
  const isPlain = REMEMBERED.every((field) => spec[field] === DEFAULT_SPEC[field]);
  return isPlain ? undefined : copyNeeds(spec);
}

/** For an instance that gets another image: what it took from the old one, it takes from the new one. */
export function needsTakenOver(
  spec: InstanceSpec,
  asked: Partial<MachineNeeds>,
  old: OfImage | undefined,
  image: OfImage,
): Partial<MachineNeeds> {
  const had = old?.machine ?? DEFAULT_SPEC;
  const taken = REMEMBERED.filter((field) => asked[field] === undefined && spec[field] === had[field]);
  return pick(image.machine ?? DEFAULT_SPEC, taken);
}

type Booting = Partial<Pick<InstanceSpec, 'firmware' | 'secureBoot' | 'tpm'>>;

export function checkFirmware(spec: Booting): Refused | null {
  const field = (['secureBoot', 'tpm'] as const).find((name) => spec[name]);
  if (spec.firmware !== 'bios' || field === undefined) return null;
  return refuse('invalid', 'needs the firmware uefi, not bios. Choose uefi, or turn this off', field);
}
