// Which hosts can build an instance's hardware, and what a boot on one of them applies.
import { DEFAULT_SPEC } from '#libs/instance-fields';
import type { HardwareNeeds, HardwareOffer } from '#libs/placement';
import { isSame } from '../../basics/differences';
import type { Cluster } from '../../cluster';
import type { Host } from '../../entities/host/host';
import type { Image } from '../../entities/image/image';
import type { Instance, InstanceStatus } from '../../entities/instance/instance';
import { growthAtBoot } from '../../values/growth';
import {
  addressesSeenBy,
  assignAddresses,
  type Hardware,
  HOST_CPU,
  NIC_OF_VERSION_1,
  VERSION_1,
} from '../../values/hardware';
import { machineNeedsOf } from '../../values/machine-defaults';
import { placeNics } from '../../values/nic-places';
import type { MemoryOrigin } from '../../values/snapshot';
import { isOnUserNetwork } from '../networks/manage';
import { systemHardwareOf } from '../../values/system-hardware';

/** What version 1 has. A guest that leaves that version keeps the machine type. */
export const VERSION_1_MACHINE = 'pc-q35-7.2';

/** A guest that has never executed is bound to nothing that was chosen for it. */
const isBound = ({ hardware, home }: Instance): boolean => hardware?.version === 2 && home !== null;

/** The features of a host that come with a package, which it may lack. */
export const featuresToBuild = ({ firmware, secureBoot, tpm }: Instance['spec']): string[] => [
  ...(firmware === 'uefi' ? ['uefi'] : []),
  ...(secureBoot ? ['secure-boot'] : []),
  ...(tpm ? ['tpm'] : []),
];

/**
 * An agent of 0.1.0 would ignore these. A newer one that took such a guest over would then build another machine than its
 * memory is of.
 */
const isBeyondVersion1 = (spec: Instance['spec']): boolean =>
  machineNeedsOf(spec) !== undefined || !spec.cloudInit || !isSame(spec.bootOrder, DEFAULT_SPEC.bootOrder);

/** To boot from cold. An agent that offers no hardware would move its devices, and tell it that it is another guest. */
export function neededToBoot(instance: Instance): HardwareNeeds | null {
  const { spec, defaultCpu, identity } = instance;
  if (spec.driver === 'sim') return null;
  const cpu = spec.cpu ?? (isBound(instance) && !spec.anyCpu ? defaultCpu : null);
  return cpu !== null || isBeyondVersion1(spec) || isBound(instance) || identity ? { cpu, machine: null } : null;
}

/** To migrate or resume. QEMU drops a machine type after six years, and that of version 1 is no exception. */
export function neededToCarryOn({ spec, hardware }: Instance): HardwareNeeds | null {
  if (hardware?.version === 2) return { cpu: hardware.cpu, machine: hardware.machine };
  return spec.driver === 'sim' ? null : { cpu: null, machine: VERSION_1_MACHINE, isVersion1: true };
}

/** The host's processor, if the guest sees that and not a model, and the host names it. */
export function processorSeenBy({ hardware }: Instance, { profile }: Pick<Host, 'profile'>): string | null {
  const seesIt = hardware?.version === 2 ? hardware.cpu === HOST_CPU : profile?.accelerator === 'kvm';
  return seesIt ? (profile?.hardware?.processor ?? null) : null;
}

export function memoryOriginOf(instance: Instance, host: Host | undefined): MemoryOrigin {
  const processor = host && processorSeenBy(instance, host);
  return {
    cpuPool: host?.cpuPool ?? null,
    accelerator: host?.profile?.accelerator ?? null,
    ...(processor && { processor }),
  };
}

/** `kept` if the host has it. Otherwise its best that the whole pool has, or its very best if they share none. */
function choose(kind: 'cpus' | 'machines', kept: string | null, own: HardwareOffer, pool: HardwareOffer[]): string {
  if (kept !== null && (kept === HOST_CPU || own[kind].includes(kept))) return kept;
  return own[kind].find((name) => pool.every((offer) => offer[kind].includes(name))) ?? own[kind][0];
}

function machineOf(hardware: Hardware | null): string | null {
  if (!hardware) return null;
  return hardware.version === 1 ? VERSION_1_MACHINE : hardware.machine;
}

/** By its digest, since an image that has been replaced says nothing of the guests of the earlier one. */
const imagesOf = ({ images }: Cluster, { spec, project }: Instance): Image[] =>
  [...images.values()].filter(
    (image) => image.digest === spec.imageDigest && (image.shared || image.project === project),
  );

type Applied = Partial<Pick<InstanceStatus, 'hardware' | 'defaultCpu'>>;

/** What a boot from cold on that host changes in the record. */
export function appliedOn(cluster: Cluster, instance: Instance, hostName: string): Applied {
  const { hosts } = cluster;
  const [host] = hosts.named(hostName);
  const own = host?.profile?.hardware;
  if (!host || !own) return isSame(instance.hardware, VERSION_1) ? {} : { hardware: VERSION_1 };
  const { spec } = instance;
  const pool = hosts.offersBeside(host);
  const cpu = spec.cpu ?? choose('cpus', instance.defaultCpu, own, pool);
  // The firmware of Secure Boot has to take in each new core, and under emulation that hangs the guest.
  const takesNoCore = spec.secureBoot && host.profile.accelerator === 'emulated';
  const nics = placeNics(spec.nics, instance.hardware?.nics ?? [], (nic) => isOnUserNetwork(cluster, nic));
  const images = imagesOf(cluster, instance);
  const expectsRootBus = !instance.hardware && images.some(({ nicOnRootBus }) => nicOnRootBus);
  const imageMaxMemoryMiB = images.find(({ maxMemoryMiB }) => maxMemoryMiB)?.maxMemoryMiB ?? null;
  const hardware: Hardware = {
    version: 2,
    machine: choose('machines', machineOf(instance.hardware), own, pool),
    cpu,
    display: 'vga',
    devices: assignAddresses(spec, expectsRootBus ? NIC_OF_VERSION_1 : addressesSeenBy(instance), nics),
    nics,
    growth: growthAtBoot(takesNoCore ? { ...spec, maxCores: spec.cores } : spec, imageMaxMemoryMiB),
    ...systemHardwareOf(
      spec,
      { accelerator: host.profile.accelerator ?? null, zone: own.zone },
      instance.hardware?.version === 2 ? instance.hardware : {},
    ),
  };
  return {
    ...(!isSame(hardware, instance.hardware) && { hardware }),
    ...(spec.cpu === null && cpu !== instance.defaultCpu && { defaultCpu: cpu }),
  };
}
