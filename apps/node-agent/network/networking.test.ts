// What needs no privilege. Taps and their rules are tested in namespaces, by test/networks/bridge.test.ts.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pino from 'pino';
import { Networking } from '.';
import { bridgeNic, runWith, userNic } from './runs.testing';

const logger = pino({ level: 'silent' });
const mac = (last: number): string => `52:ab:00:00:00:0${last}`;

const dir = mkdtempSync(join(tmpdir(), 'drover-leases-'));
afterAll(() => rmSync(dir, { recursive: true }));

test.each([
  [true, []],
  [false, [expect.stringContaining('host-filter')]],
])(
  'each user NIC has a subnet of its own, and a way out only by the filter (isolated: %s)',
  async (isolateGuests, due) => {
    const preloaded: string[] = [];
    const cell = { tap: () => 0, preload: (path: string) => preloaded.push(path) };
    const run = runWith([userNic(mac(1)), userNic(mac(2))]);
    const args = await new Networking({ dir, isolateGuests, logger }).prepare(run, cell);
    expect(preloaded).toEqual(due);
    expect(args).toEqual([
      ...['-netdev', 'user,id=net0,net=10.0.2.0/24,dhcpstart=10.0.2.15,restrict=on'],
      ...['-netdev', 'user,id=net1,net=10.0.3.0/24,dhcpstart=10.0.3.15,restrict=on'],
      ...['-device', `virtio-net-pci,netdev=net0,romfile=,mac=${mac(1)}`],
      ...['-device', `virtio-net-pci,netdev=net1,romfile=,mac=${mac(2)}`],
    ]);
  },
);

test('leases are the fixed address, what a user network hands out, or what a lease file has in force', async () => {
  const lines = [
    `99999999999 ${mac(3).toUpperCase()} 10.8.0.3 web *`,
    `1000 ${mac(3)} 10.8.0.99 expired *`,
    `0 ${mac(4)} 10.8.0.4 * *`,
    `0 ${mac(1)} 10.8.0.1 has-a-fixed-address *`,
    `0 ${mac(9)} 10.8.0.9 another-guest *`,
    'duid 00:01:00:01',
    '99999999999 1234 fd00::3 web 00:01',
    `99999999999 ${mac(5)} 10.8.`,
  ];
  writeFileSync(join(dir, 'leases'), lines.join('\n'));
  const leaseFiles = [join(dir, 'absent'), join(dir, 'leases')];
  const fixed = bridgeNic(mac(1), { ip: { address: '10.9.0.2', prefix: 24, gateway: null } });
  const run = runWith([fixed, userNic(mac(2)), ...[3, 4, 5].map((last) => bridgeNic(mac(last)))]);
  const leases = await new Networking({ dir, isolateGuests: false, leaseFiles, logger }).leases(run);
  expect(leases).toEqual(['10.9.0.2', '10.0.2.15', '10.8.0.3', '10.8.0.4']);
});

test('a lease file that cannot be read is named, but only to a guest that needs it', async () => {
  const networking = new Networking({ dir, isolateGuests: false, leaseFiles: [dir], logger });
  await expect(networking.leases(runWith([bridgeNic(mac(1))]))).rejects.toThrow(
    `Cannot read the DHCP leases in ${dir}`,
  );
  expect(await networking.leases(runWith([userNic(mac(1))]))).toEqual(['10.0.2.15']);
});
