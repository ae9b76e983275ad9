// What a boot applies for the sake of the system that the guest runs.
import type { InstanceSpec } from './instance-spec';

/**
 * The Hyper-V enlightenments that Windows gets. None of them depends on the maker or the clock rate of the processor, as
 * `evmcs` and `reenlightenment` do, so they bar no migration.
 */
export const ENLIGHTENMENTS = [
  'relaxed',
  'vapic',
  'spinlocks',
  'time',
  'runtime',
  'vpindex',
  'synic',
  'stimer',
  'tlbflush',
  'ipi',
] as const;

export type Enlightenment = (typeof ENLIGHTENMENTS)[number];

/** Without KVM, QEMU refuses `vpindex`, which the later ones need. */
const WITHOUT_KVM = ENLIGHTENMENTS.slice(0, ENLIGHTENMENTS.indexOf('vpindex'));

/** Without a `clockZone`, its hardware clock keeps UTC. */
export type SystemHardware = Readonly<{ hyperv?: readonly Enlightenment[]; clockZone?: string }>;

type Host = Readonly<{ accelerator: string | null; zone: string | undefined }>;

/** Windows reads the hardware clock as local time. It keeps the zone of its first host, wherever it boots later. */
export function systemHardwareOf(
  { os, clockZone }: Pick<InstanceSpec, 'os' | 'clockZone'>,
  { accelerator, zone = 'UTC' }: Host,
  kept: SystemHardware,
): SystemHardware {
  if (os !== 'windows') return clockZone === null ? {} : { clockZone };
  return {
    hyperv: accelerator === 'kvm' ? ENLIGHTENMENTS : WITHOUT_KVM,
    clockZone: clockZone ?? kept.clockZone ?? zone,
  };
}
