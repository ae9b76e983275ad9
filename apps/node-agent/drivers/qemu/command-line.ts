import type { RunSpec } from '#libs/control';
import { INPUT_DESCRIPTOR } from './process';
import { RUN_FILES } from './run-folder';

export const QEMU = 'qemu-system-x86_64';

export type Accelerator = 'kvm' | 'emulated';

/**
 * The arguments that attach a guest's disks and NICs, the path of its console log, and the descriptors of the sockets
 * that it listens on. QEMU runs in the run's folder, and all else is relative to that.
 */
export type Fittings = Readonly<{
  disks: readonly string[];
  nics: readonly string[];
  consoleLog: string;
  sockets: Readonly<Record<'monitor' | 'guestAgent', number>>;
}>;

/** A comma would start the next option, unless it is doubled. */
const literal = (text: string): string => text.replaceAll(',', ',,');

/** An empty, confined machine. Its type names a version, so that an upgrade of QEMU does not change what guests see. */
export function bareMachine(accelerator: Accelerator): string[] {
  return [
    ['-machine', 'pc-q35-7.2'],
    // The cache of translated code may otherwise grow to 1 GiB for each guest.
    accelerator === 'kvm' ? ['-accel', 'kvm', '-cpu', 'host'] : ['-accel', 'tcg,tb-size=128', '-cpu', 'qemu64'],
    ['-nodefaults', '-no-user-config', '-display', 'none'],
    ['-sandbox', 'on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny'],
  ].flat();
}

const listenOn = (descriptor: number): string => `fd=${descriptor},server=on,wait=off`;

function control({ consoleLog, sockets }: Fittings): string[][] {
  return [
    // The guest is held until its boot is on record, and QEMU stays after a power-off until that is on record too.
    ['-S', '-no-shutdown'],
    ['-chardev', `pipe,id=console,path=${RUN_FILES.console},logappend=on,logfile=${literal(consoleLog)}`],
    ['-serial', 'chardev:console'],
    ['-chardev', `socket,id=monitor,${listenOn(sockets.monitor)}`],
    ['-mon', 'chardev=monitor,mode=control'],
    ['-chardev', `socket,id=agent,${listenOn(sockets.guestAgent)}`],
    ['-device', 'virtio-serial-pci'],
    ['-device', 'virtserialport,chardev=agent,name=org.qemu.guest_agent.0'],
  ];
}

/** QEMU presents the folder as a FAT volume; `floppy` leaves out the partition table. A writable one bars migration. */
function seed(): string[][] {
  const volume = { driver: 'vvfat', 'node-name': 'seed', dir: RUN_FILES.seed, label: 'CIDATA', floppy: true };
  return [
    ['-blockdev', JSON.stringify({ ...volume, 'read-only': true })],
    ['-device', 'virtio-blk-pci,drive=seed'],
  ];
}

function origin({ incoming, resume }: RunSpec): string[] {
  if (incoming) return ['-incoming', 'defer'];
  // QEMU reads the saved memory itself, so a resume does not depend on the agent.
  return resume ? ['-incoming', `fd:${INPUT_DESCRIPTOR}`] : [];
}

/**
 * Under emulation, QEMU 7.2 can miss pages that the guest writes during a migration, and so corrupts it, if its memory
 * is a whole number of MiB. With 8 KiB more, both ends' memory has always compared equal.
 */
const memorySize = ({ memoryMiB }: RunSpec, accelerator: Accelerator): string =>
  accelerator === 'emulated' ? `${memoryMiB * 1024 + 8}k` : `${memoryMiB}M`;

/** Devices get their addresses in this order, and saved or migrated memory fits only a machine with the same ones. */
export function qemuArguments(spec: RunSpec, fittings: Fittings, accelerator: Accelerator): string[] {
  return [
    ['-name', `guest=${literal(spec.name)}`],
    bareMachine(accelerator),
    ['-smp', String(spec.cores), '-m', memorySize(spec, accelerator)],
    ...control(fittings),
    fittings.disks,
    ...seed(),
    fittings.nics,
    ['-device', 'virtio-rng-pci'],
    origin(spec),
  ].flat();
}
