// A guest's cores and memory. What it was given while it ran are devices of their own, and stay so until it next boots:
// QEMU sizes other devices by the cores in `-smp`, and saved or migrated memory fits only the same modules.
import type { RunSpec } from '#libs/control';
import { MIB } from '#libs/disk-image';
import { bootMemoryMiB, MEMORY_SLOTS } from '#libs/domain';
import type { Accelerator } from '#libs/jail';

/** All are in one socket, since Windows 11 uses two sockets at most. */
export const coreDevice = (driver: string, core: number) =>
  ({ driver, id: `core${core}`, 'socket-id': 0, 'core-id': core, 'thread-id': 0 }) as const;

export const dimmMemory = (slot: number, sizeMiB: number) =>
  ({ 'qom-type': 'memory-backend-ram', id: `dimm${slot}-memory`, size: sizeMiB * MIB }) as const;

export const dimmDevice = (slot: number) =>
  ({ driver: 'pc-dimm', id: `dimm${slot}`, memdev: dimmMemory(slot, 0).id, slot }) as const;

export const dimmsOf = ({ hardware }: RunSpec): readonly number[] => hardware?.growth?.dimmsMiB ?? [];

/**
 * Under emulation, QEMU 7.2 can miss pages that the guest writes during a migration, and so corrupts it, if its memory
 * is a whole number of MiB. With 8 KiB more, both ends' memory has always compared equal. Linux refuses a module of such
 * a size, so a guest that has any is paused while it is sent.
 */
const sizeOf = (mebibytes: number, accelerator: Accelerator): string =>
  accelerator === 'emulated' ? `${mebibytes * 1024 + 8}k` : `${mebibytes}M`;

function coreArguments({ cores, hardware }: RunSpec, cpuModel: string): string[] {
  if (!hardware?.growth) return ['-smp', String(cores)];
  const { maxCores, addedCores } = hardware.growth;
  const bootCores = cores - addedCores;
  const added = Array.from({ length: addedCores }, (_, index) =>
    coreDevice(`${cpuModel}-x86_64-cpu`, bootCores + index),
  );
  return [
    ...['-smp', `${bootCores},maxcpus=${maxCores},sockets=1,cores=${maxCores},threads=1`],
    ...added.flatMap((device) => ['-device', JSON.stringify(device)]),
  ];
}

function memoryArguments(spec: RunSpec, accelerator: Accelerator): string[] {
  const bootMiB = bootMemoryMiB(spec.memoryMiB, dimmsOf(spec));
  const maxMiB = spec.hardware?.growth?.maxMemoryMiB ?? bootMiB;
  const room = maxMiB > bootMiB ? `,slots=${MEMORY_SLOTS},maxmem=${sizeOf(maxMiB, accelerator)}` : '';
  return [
    ...['-m', sizeOf(bootMiB, accelerator) + room],
    ...dimmsOf(spec).flatMap((sizeMiB, slot) => [
      ...['-object', JSON.stringify(dimmMemory(slot, sizeMiB))],
      ...['-device', JSON.stringify(dimmDevice(slot))],
    ]),
  ];
}

/** `cpu` is the value of `-cpu`, whose options QEMU gives to every core. */
export const sizeArguments = (spec: RunSpec, cpu: string | null, accelerator: Accelerator): string[] => [
  ...coreArguments(spec, cpu?.split(',')[0] ?? ''),
  ...memoryArguments(spec, accelerator),
];
