import { createHash } from 'node:crypto';
import type { Run } from '#libs/control';
import { forwardRule } from './forwards';
import { RUN_FILES } from './run-folder';

export const QEMU = 'qemu-system-x86_64';

export type Accelerator = 'kvm' | 'emulated';

export type HostSettings = Readonly<{ accelerator: Accelerator; forwardAddress: string; isolateGuests: boolean }>;

/** Absolute paths. All else is relative to the run's folder, where QEMU runs, which keeps socket paths short. */
export type GuestFiles = Readonly<{ image: string; rootDisk: string; consoleLog: string }>;

/** A comma would start the next option, unless it is doubled. */
const literal = (text: string): string => text.replaceAll(',', ',,');

/** Unicast and locally administered, with 40 bits from the id, so it is the same in every run of an instance. */
export function macOf(instance: string): string {
  const bytes = [0x52, ...createHash('sha256').update(instance).digest().subarray(0, 5)];
  return bytes.map((byte) => byte.toString(16).padStart(2, '0')).join(':');
}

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

const listenOn = (path: string): string => `path=${path},server=on,wait=off`;

function control(consoleLog: string): string[][] {
  return [
    // The guest is held until its boot is on record, and QEMU stays after a power-off until that is on record too.
    ['-S', '-no-shutdown'],
    ['-pidfile', RUN_FILES.pid],
    ['-qmp', `unix:${RUN_FILES.monitor},server=on,wait=off`],
    ['-chardev', `socket,id=console,${listenOn(RUN_FILES.console)},logappend=on,logfile=${literal(consoleLog)}`],
    ['-serial', 'chardev:console'],
    ['-chardev', `socket,id=agent,${listenOn(RUN_FILES.guestAgent)}`],
    ['-device', 'virtio-serial-pci'],
    ['-device', 'virtserialport,chardev=agent,name=org.qemu.guest_agent.0'],
  ];
}

function storage({ image, rootDisk }: GuestFiles): string[][] {
  const qcow2 = (filename: string): object => ({ driver: 'qcow2', file: { driver: 'file', filename } });
  // The overlay's header names the image where the host that made it keeps it, so the path here overrides that.
  const root = { ...qcow2(rootDisk), 'node-name': 'root', backing: { ...qcow2(image), backing: null } };
  // QEMU presents the seed's folder as a FAT volume; `floppy` leaves out the partition table.
  const seed = { driver: 'vvfat', 'node-name': 'seed', dir: RUN_FILES.seed, label: 'CIDATA', floppy: true };
  return [
    ['-blockdev', JSON.stringify(root)],
    ['-device', 'virtio-blk-pci,drive=root,bootindex=1'],
    ['-blockdev', JSON.stringify({ ...seed, 'read-only': true })],
    ['-device', 'virtio-blk-pci,drive=seed'],
  ];
}

function network({ instance, spec }: Run, { forwardAddress, isolateGuests }: HostSettings): string[][] {
  const forwards = spec.forwards.map((forward) => `hostfwd=${forwardRule(forward, forwardAddress)}`);
  return [
    ['-netdev', ['user', 'id=net0', `restrict=${isolateGuests ? 'on' : 'off'}`, ...forwards].join(',')],
    ['-device', `virtio-net-pci,netdev=net0,romfile=,mac=${macOf(instance)}`],
  ];
}

export function qemuArguments(run: Run, files: GuestFiles, host: HostSettings): string[] {
  const { name, cores, memoryMiB } = run.spec;
  return [
    ['-name', `guest=${literal(name)}`],
    bareMachine(host.accelerator),
    ['-smp', String(cores), '-m', `${memoryMiB}M`],
    ...control(files.consoleLog),
    ...storage(files),
    ...network(run, host),
    ['-device', 'virtio-rng-pci'],
  ].flat();
}
