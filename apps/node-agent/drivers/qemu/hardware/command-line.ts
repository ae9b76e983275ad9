import type { RunSpec } from '#libs/control';
import { diskDevice, HOST_CPU, nicDevice, VERSION_1_MACHINE } from '#libs/domain';
import { type Accelerator, type Board, emptyMachine } from '#libs/jail';
import { nicPlacesOf } from '../../../network';
import { RUN_FILES } from '../../../runs/run-folder';
import { INPUT_DESCRIPTOR } from '../../../system/process';
import { cdromArguments } from './cdroms';
import { clockArguments } from './clock';
import { seedVolume } from './cloud-init-seed';
import { crashDeviceArguments } from './crash-devices';
import { diskControllerArguments } from './disk-controllers';
import { hypervOptions } from './hyperv';
import { BRIDGE_ARGUMENTS, placeOptions } from './pci';
import { screenArguments } from './screen';
import { sizeArguments } from './size';
import { tabletArguments } from './tablet';
import { tpmArguments } from './tpm';

export { type Accelerator, QEMU } from '#libs/jail';

/**
 * The arguments that attach a guest's disks and NICs, the path of its console log, and the descriptors of the sockets
 * that it listens on. QEMU runs in the run's folder, and all else is relative to that.
 */
export type Devices = Readonly<{
  disks: readonly string[];
  nics: readonly string[];
  /** The file of the disc in each CD drive. */
  media?: readonly (string | null)[];
  /** The descriptor of the channel to its TPM. */
  tpm?: number | undefined;
  consoleLog: string;
  sockets: Readonly<Record<'monitor' | 'guestAgent', number>>;
}>;

/** A comma would start the next option, unless it is doubled. */
const literal = (text: string): string => text.replaceAll(',', ',,');

/** Guests that run, or are suspended, with hardware of version 1 depend on these. */
const boardOfVersion1 = (accelerator: Accelerator): Board => ({
  machine: VERSION_1_MACHINE,
  cpu: accelerator === 'kvm' ? 'host' : 'qemu64',
});

function boardOf(spec: RunSpec, accelerator: Accelerator): Board {
  const { hardware } = spec;
  if (!hardware) return boardOfVersion1(accelerator);
  const { machine, cpu } = hardware;
  // Without `enforce`, QEMU drops the features that the host lacks, even from a guest that is using them.
  const model = cpu === HOST_CPU ? { kvm: 'host', emulated: 'max' }[accelerator] : `${cpu},enforce=on`;
  return { machine, cpu: model + hypervOptions(spec) };
}

/** An empty, confined machine. */
export const bareMachine = (accelerator: Accelerator, board = boardOfVersion1(accelerator)): string[] =>
  emptyMachine(accelerator, board);

/** Gives each `-device` among the arguments the address of the next of `devices`. In version 1 QEMU picks them. */
function addressed({ hardware }: RunSpec, devices: readonly string[], args: readonly string[]): readonly string[] {
  if (!hardware) return args;
  let next = 0;
  return args.map((arg, index) => {
    if (args[index - 1] !== '-device') return arg;
    return `${arg},${placeOptions(hardware, devices[next++] ?? arg)}`;
  });
}

const listenOn = (descriptor: number): string => `fd=${descriptor},server=on,wait=off`;

function control(spec: RunSpec, { consoleLog, sockets }: Devices): (readonly string[])[] {
  return [
    // The guest is held until its boot is on record, and QEMU stays after a power-off until that is on record too.
    ['-S', '-no-shutdown'],
    ['-chardev', `pipe,id=console,path=${RUN_FILES.console},logappend=on,logfile=${literal(consoleLog)}`],
    ['-serial', 'chardev:console'],
    ['-chardev', `socket,id=monitor,${listenOn(sockets.monitor)}`],
    ['-qmp', 'chardev:monitor'],
    ['-chardev', `socket,id=agent,${listenOn(sockets.guestAgent)}`],
    addressed(spec, ['agent'], ['-device', 'virtio-serial-pci']),
    ['-device', 'virtserialport,chardev=agent,name=org.qemu.guest_agent.0'],
  ];
}

const SEED = ['-blockdev', JSON.stringify(seedVolume('seed')), '-device', 'virtio-blk-pci,drive=seed'];

/**
 * Some boot loaders hang without a display adapter. The size of its ROM is fixed, as saved memory fits no other, and
 * hosts may have other builds of it.
 */
const display = (spec: RunSpec): readonly string[] =>
  spec.hardware ? addressed(spec, ['display'], ['-device', 'VGA,romsize=65536']) : [];

function origin({ incoming, resume }: RunSpec): string[] {
  if (incoming) return ['-incoming', 'defer'];
  return resume ? ['-incoming', `fd:${INPUT_DESCRIPTOR}`] : [];
}

/** In version 1 devices get their addresses in this order, and saved or migrated memory fits only a machine with the same ones. */
export function qemuArguments(spec: RunSpec, attached: Devices, accelerator: Accelerator): string[] {
  const disks = spec.disks.map(({ name }) => diskDevice(name));
  const nics = nicPlacesOf(spec).map(({ number }) => nicDevice(number));
  const board = boardOf(spec, accelerator);
  return [
    ['-name', `guest=${literal(spec.name)}`],
    bareMachine(accelerator, board),
    spec.identity ? ['-uuid', spec.identity.uuid] : [],
    sizeArguments(spec, board.cpu, accelerator),
    ...control(spec, attached),
    spec.hardware ? BRIDGE_ARGUMENTS : [],
    diskControllerArguments(spec),
    addressed(spec, disks, attached.disks),
    cdromArguments(spec, attached.media ?? []),
    spec.cloudInit ? addressed(spec, ['seed'], SEED) : [],
    addressed(spec, nics, attached.nics),
    addressed(spec, ['rng'], ['-device', 'virtio-rng-pci']),
    display(spec),
    screenArguments(spec),
    tabletArguments(spec),
    clockArguments(spec),
    attached.tpm === undefined ? [] : tpmArguments(attached.tpm),
    crashDeviceArguments(spec),
    origin(spec),
  ].flat();
}
