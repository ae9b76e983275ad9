import { DEFAULT_SPEC } from '#libs/instance-fields';
import { machineDefaults, machineNeedsOf } from './machine-defaults';

const LINUX = {
  ...{ os: 'linux', cores: 1, memoryMiB: 256, diskBus: 'virtio', nicModel: 'virtio' },
  ...{ firmware: 'bios', secureBoot: false, tpm: false, clockZone: null },
} as const;
const OTHER = { ...LINUX, os: 'other', diskBus: 'sata', nicModel: 'e1000e' } as const;
const UEFI = { firmware: 'uefi', secureBoot: true, tpm: true } as const;
const WINDOWS = { ...OTHER, ...UEFI, os: 'windows', cores: 2, memoryMiB: 4096 } as const;

test.each([
  [{}, LINUX],
  [{ os: 'other' }, OTHER],
  [{ os: 'windows' }, WINDOWS],
  [
    { os: 'windows', firmware: 'bios' },
    { ...WINDOWS, firmware: 'bios', secureBoot: false, tpm: false },
  ],
  [
    { os: 'windows', tpm: false, diskBus: 'virtio', cores: 1 },
    { ...WINDOWS, tpm: false, diskBus: 'virtio', cores: 1 },
  ],
  [{ secureBoot: true }, { ...LINUX, firmware: 'uefi', secureBoot: true, memoryMiB: 512 }],
  [{ tpm: true }, { ...LINUX, firmware: 'uefi', tpm: true, memoryMiB: 512 }],
] as const)('%j gets what it names, and the rest by its system', (request, machine) => {
  expect(machineDefaults(request)).toEqual(machine);
});

test("an image's firmware counts, unless the system needs UEFI", () => {
  expect(machineDefaults({ os: 'other' }, { firmware: 'uefi' })).toEqual({ ...OTHER, firmware: 'uefi' });
  expect(machineDefaults({ os: 'windows' }, { firmware: 'bios' })).toEqual(WINDOWS);
});

test('an image remembers the machine that it was made on, for guests of the same system', () => {
  const installed = { diskBus: 'scsi', clockZone: 'Europe/Oslo' } as const;
  const made = { ...WINDOWS, ...installed, firmware: 'bios', secureBoot: false, tpm: false } as const;
  const image = { firmware: made.firmware, machine: machineNeedsOf({ ...DEFAULT_SPEC, ...made }) };
  expect(machineDefaults({}, image)).toEqual(made);
  expect(machineDefaults({ os: 'windows', diskBus: 'sata' }, image)).toEqual({ ...made, diskBus: 'sata' });
  expect(machineDefaults({ os: 'linux' }, image)).toEqual(LINUX);
  expect(machineNeedsOf({ ...DEFAULT_SPEC, firmware: 'uefi', cores: 4 })).toBeUndefined();
});
