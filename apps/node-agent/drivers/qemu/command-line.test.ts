import { type HostSettings, macOf, qemuArguments } from './command-line';
import { runOf } from './hosts.testing';

const files = { image: '/i,x.qcow2', rootDisk: '/d "1".qcow2', consoleLog: '/a,logfile=/b' };
const host: HostSettings = { accelerator: 'emulated', forwardAddress: '192.0.2.1', isolateGuests: true };

const valuesOf = (option: string, args: string[]): string[] => args.filter((_, index) => args[index - 1] === option);

test('names and paths cannot add options', () => {
  const args = qemuArguments(runOf({ name: 'a,debug-threads=on' }), files, host);
  expect(valuesOf('-name', args)).toEqual(['guest=a,,debug-threads=on']);
  expect(valuesOf('-chardev', args)[0]).toMatch(/,logfile=\/a,,logfile=\/b$/);
  expect(JSON.parse(valuesOf('-blockdev', args)[0]!)).toMatchObject({
    file: { filename: files.rootDisk },
    backing: { file: { filename: files.image }, backing: null },
  });
});

test.each([
  [true, 'on'],
  [false, 'off'],
])('forwards listen on the given address, and isolation %s means restrict=%s', (isolateGuests, restrict) => {
  const run = runOf({
    forwards: [
      { protocol: 'tcp', guestPort: 80, hostPort: null },
      { protocol: 'udp', guestPort: 53, hostPort: 5353 },
    ],
  });
  expect(valuesOf('-netdev', qemuArguments(run, files, { ...host, isolateGuests }))).toEqual([
    `user,id=net0,restrict=${restrict},hostfwd=tcp:192.0.2.1:0-:80,hostfwd=udp:192.0.2.1:5353-:53`,
  ]);
});

test('a MAC follows from the instance id alone', () => {
  expect(macOf('abc')).toBe('52:ba:78:16:bf:8f');
});
