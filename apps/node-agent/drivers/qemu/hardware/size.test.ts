import { nicArguments } from '../../../network/nics';
import { runWith, userNic } from '../../../network/runs.testing';
import { sparesOf } from '../../../network';
import { sizeArguments } from './size';

const hardware = { version: 2, machine: 'pc-q35-7.2', cpu: 'Westmere-v1', display: 'vga', devices: {} } as const;

test('what was added live is built as devices, on the machine that it booted as', () => {
  const growth = { maxCores: 8, maxMemoryMiB: 4096, addedCores: 1, dimmsMiB: [128] };
  const { spec } = runWith([], { cores: 3, memoryMiB: 640, hardware: { ...hardware, growth } });
  const args = sizeArguments(spec, 'host,hv-time', 'kvm').map((arg) => (arg.startsWith('{') ? JSON.parse(arg) : arg));
  expect(args).toMatchObject([
    ...['-smp', '2,maxcpus=8,sockets=1,cores=8,threads=1', '-device', { driver: 'host-x86_64-cpu', 'core-id': 2 }],
    ...['-m', '512M,slots=16,maxmem=4096M', '-object', { size: 2 ** 27 }, '-device', { driver: 'pc-dimm', slot: 0 }],
  ]);
});

test.each([
  [false, ['net1', 'spare2', 'net0']],
  [true, ['spare0', 'net1', 'spare2', 'net0']],
])('user networks are made in the order of their subnets, with no gap (before QEMU 8.2: %s)', (isBefore82, ids) => {
  const nics = [2, 0].map((subnet, number) => ({ mac: `52:00:00:00:00:0${number}`, number, subnet }));
  const resume = { id: 'memory', storage: 'local' };
  const run = runWith(
    nics.map(({ mac }) => userNic(mac)),
    { hardware: { ...hardware, nics }, resume },
  );
  const args = nicArguments(run, [], undefined, sparesOf(run.spec, isBefore82));
  expect(args.flatMap((arg) => /^user,id=(\w+)/.exec(arg)?.[1] ?? [])).toEqual(ids);
});
