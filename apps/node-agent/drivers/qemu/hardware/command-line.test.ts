import { runOf } from '../hosts.testing';
import { qemuArguments } from './command-line';

const attached = {
  disks: [],
  nics: [],
  consoleLog: '/a,logfile=/b',
  sockets: { monitor: 4, guestAgent: 5 },
};

const valuesOf = (option: string, args: string[]): string[] => args.filter((_, index) => args[index - 1] === option);

test('names and paths cannot add options', () => {
  const args = qemuArguments(runOf({ name: 'a,debug-threads=on' }).spec, attached, 'emulated');
  expect(valuesOf('-name', args)).toEqual(['guest=a,,debug-threads=on']);
  expect(valuesOf('-chardev', args)[0]).toMatch(/,logfile=\/a,,logfile=\/b$/);
});

test("a migration's target is the same machine as its source, and its key is no argument", () => {
  const { spec } = runOf({});
  const source = qemuArguments(spec, attached, 'kvm');
  const target = qemuArguments({ ...spec, incoming: { key: 'a'.repeat(64), copyDisks: true } }, attached, 'kvm');
  expect(target).toEqual([...source, '-incoming', 'defer']);
  expect(valuesOf('-cpu', source)).toEqual(['host']);
});

test('an emulated guest gets 8 KiB more, without which a migration can lose its pages', () => {
  const { spec } = runOf({ memoryMiB: 96 });
  const sizes = (['emulated', 'kvm'] as const).flatMap((each) => valuesOf('-m', qemuArguments(spec, attached, each)));
  expect(sizes).toEqual(['98312k', '96M']);
});

test.each([
  ['kvm', '-accel kvm -cpu host', '96M'],
  ['emulated', '-accel tcg,tb-size=128 -cpu qemu64', '98312k'],
] as const)('a run with no record of its hardware is the machine that 0.1.0 built: %s', (accelerator, cpu, size) => {
  const parts = { ...attached, disks: ['-device', 'DISK'], nics: ['-device', 'NIC'] };
  const args = qemuArguments(runOf({}).spec, parts, accelerator);
  expect(args.join(' ')).toContain(`-name guest=web-1 -machine pc-q35-7.2 ${cpu} -nodefaults`);
  expect(args.join(' ')).toContain(`-smp 1 -m ${size}`);
  expect(valuesOf('-device', args)).toEqual([
    'virtio-serial-pci',
    'virtserialport,chardev=agent,name=org.qemu.guest_agent.0',
    'DISK',
    'virtio-blk-pci,drive=seed',
    'NIC',
    'virtio-rng-pci',
  ]);
});

test('the monitor is attached without the option -mon, which QEMU has deprecated', () => {
  const args = qemuArguments(runOf({}).spec, attached, 'kvm');
  expect([valuesOf('-mon', args), valuesOf('-qmp', args)]).toEqual([[], ['chardev:monitor']]);
});
