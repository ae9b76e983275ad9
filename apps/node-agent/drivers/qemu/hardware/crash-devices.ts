// What lets a host see that a guest has crashed or hung: pvpanic, and the chipset's own watchdog, ICH9's TCO timer.
//
// The kernels of cloud images have no driver for that timer, nor for QEMU's i6300esb. They do have the one for ACPI's
// WDAT, a table that tells how to work any watchdog, so the guest gets such a table.
//
// The timer counts only while the guest executes. It must also run out twice, and its second round begins only when
// the first is seen to end. So a QEMU that was held up, for however long, does not find it expired.
import { writeFile } from 'node:fs/promises';
import type { RunSpec } from '#libs/control';
import { RUN_FILES, type RunFolder } from '../../../runs/run-folder';

type Register = Readonly<{ space: number; bits: 16 | 32; address: number; mask: number }>;

const [MEMORY, PORTS] = [0, 1];

/** SeaBIOS and OVMF both put the chipset's registers at these addresses. */
const RELOAD: Register = { space: PORTS, bits: 16, address: 0x660, mask: 0x3ff };
const HALT: Register = { space: PORTS, bits: 16, address: 0x668, mask: 0x800 };
const COUNT: Register = { space: PORTS, bits: 16, address: 0x672, mask: 0x3ff };
/** Every reset sets it, so a watchdog that one boot armed cannot fire in the next. */
const NO_REBOOT: Register = { space: MEMORY, bits: 32, address: 0xfed1f410, mask: 0x20 };

const ACTION = { feed: 0x01, setCount: 0x06, isRunning: 0x08, start: 0x09, isStopped: 0x0a, stop: 0x0b };
/** A `set` leaves the bits outside its mask as they are. */
const INSTRUCTION = { compare: 0x00, write: 0x02, set: 0x82, setCount: 0x83 };

type Step = readonly [action: number, instruction: number, register: Register, value: number];

const STEPS: readonly Step[] = [
  [ACTION.feed, INSTRUCTION.write, RELOAD, 1],
  [ACTION.setCount, INSTRUCTION.setCount, COUNT, 0],
  [ACTION.isRunning, INSTRUCTION.compare, NO_REBOOT, 0],
  [ACTION.start, INSTRUCTION.write, RELOAD, 1],
  [ACTION.start, INSTRUCTION.set, NO_REBOOT, 0],
  [ACTION.start, INSTRUCTION.set, HALT, 0],
  [ACTION.isStopped, INSTRUCTION.compare, NO_REBOOT, NO_REBOOT.mask],
  [ACTION.stop, INSTRUCTION.set, HALT, HALT.mask],
  [ACTION.stop, INSTRUCTION.set, NO_REBOOT, NO_REBOOT.mask],
];

/** Two rounds of 0.6 s. */
const MS_PER_COUNT = 1200;
const LEAST_COUNT = 2;
const [ENABLED, STOPS_IN_SLEEP] = [0x01, 0x80];

function encodeStep([action, instruction, { space, bits, address, mask }, value]: Step): Buffer {
  const entry = Buffer.alloc(24);
  entry.set([action, instruction, 0, 0, space, bits, 0, bits === 16 ? 2 : 3]);
  entry.writeBigUInt64LE(BigInt(address), 8);
  entry.writeUInt32LE(value, 16);
  entry.writeUInt32LE(mask, 20);
  return entry;
}

/** All but the header that every ACPI table has, which QEMU adds. */
function watchdogTable(): Buffer {
  const header = Buffer.alloc(32);
  header.writeUInt32LE(header.length, 0);
  // It is no PCI device.
  header.set([0xff, 0, 0xff, 0xff, 0xff], 4);
  header.writeUInt32LE(MS_PER_COUNT, 12);
  header.writeUInt32LE(COUNT.mask, 16);
  header.writeUInt32LE(LEAST_COUNT, 20);
  header.writeUInt8(ENABLED | STOPS_IN_SLEEP, 24);
  header.writeUInt32LE(STEPS.length, 28);
  return Buffer.concat([header, ...STEPS.map(encodeStep)]);
}

/** Windows would arm the watchdog unasked, and no test has seen it feed one. */
const hasTable = ({ hardware, os }: RunSpec): boolean => hardware !== undefined && os !== 'windows';

export async function writeWatchdogTable(folder: RunFolder): Promise<void> {
  if (hasTable(folder.record.spec)) await writeFile(folder.file('watchdogTable'), watchdogTable());
}

/** QEMU holds the guest as it is, so the cause is still there for whoever looks next. */
export function crashDeviceArguments(spec: RunSpec): string[] {
  if (!spec.hardware) return [];
  return [
    // The events are a panic, and a panic that a crash kernel takes over. Later QEMUs offer more by default.
    ['-device', 'pvpanic,ioport=0x505,events=3'],
    ['-global', 'ICH9-LPC.noreboot=off'],
    hasTable(spec) ? ['-acpitable', `sig=WDAT,data=${RUN_FILES.watchdogTable}`] : [],
    ['-action', 'panic=pause,watchdog=pause'],
  ].flat();
}
