import type { NicSpec } from '#libs/control';
import { bridgedNicsOf, nicArguments } from '../nics';
import { bridgeNic, runWith } from '../runs.testing';
import { type Bridge, parseBridges } from './links';
import { tapSteps } from './tap';

const filtering = { filtering: true, defaultVlan: 1 };

function commandsFor(spec: Partial<NicSpec>, vlans: Bridge['vlans']): string[] {
  const [nic] = bridgedNicsOf(runWith([bridgeNic('52:00:00:00:00:01', spec)]));
  const steps = tapSteps({ ...nic!, tap: 'TAP', tapMac: 'MAC' }, [{ name: 'br0', mtu: 9000, vlans }], 7);
  return steps.map(({ program, args }) => [program, ...args].join(' '));
}

test('a tap joins its VLAN and leaves the default one, and stays down', () => {
  expect(commandsFor({ vlan: 20 }, filtering)).toEqual([
    'ip tuntap add dev TAP mode tap user 7',
    'ip link set dev TAP address MAC mtu 9000 master br0',
    'bridge vlan del dev TAP vid 1',
    'bridge vlan add dev TAP vid 20 pvid untagged',
  ]);
});

test.each([
  [null, 1, []],
  [20, 0, ['add dev TAP vid 20 pvid untagged']],
  [20, 5, ['del dev TAP vid 5', 'add dev TAP vid 20 pvid untagged']],
])('VLAN %s on a bridge whose default is %d takes %j', (vlan, defaultVlan, expected) => {
  const commands = commandsFor({ vlan }, { filtering: true, defaultVlan });
  expect(commands.filter((line) => line.startsWith('bridge'))).toEqual(expected.map((end) => `bridge vlan ${end}`));
});

test.each([
  [{ vlan: 20 }, null, "The network lan needs VLAN 20, but this host's kernel has no VLAN filtering"],
  [{ vlan: 20 }, { ...filtering, filtering: false }, "vlan_filtering is off on this host's bridge br0"],
  [{ bridge: 'br1' }, filtering, 'The network lan needs the bridge br1, which this host lacks.'],
])('%j is refused where VLANs are %j', (spec, vlans, reason) => {
  expect(() => commandsFor(spec, vlans)).toThrow(reason);
});

test("a guest that 0.1.0 began is not told its bridge's MTU, as its memory would not fit such a NIC", () => {
  const run = runWith([bridgeNic('52:00:00:00:00:01')], { hardware: { version: 1 } });
  const device = nicArguments(run, [{ name: 'br0', mtu: 9000, vlans: null }]).at(-1);
  expect(device).toBe('virtio-net-pci,netdev=net0,romfile=,mac=52:00:00:00:00:01');
});

test('a kernel that can tag is known by the default VLAN that it reports', () => {
  const listed = (info_data: object) => ({ ifname: 'br0', mtu: 1500, linkinfo: { info_data } });
  const infos = [{ vlan_filtering: 0 }, ...[0, 1].map((on) => ({ vlan_filtering: on, vlan_default_pvid: 1 }))];
  expect(parseBridges(JSON.stringify(infos.map(listed))).map(({ vlans }) => vlans)).toEqual([
    null,
    { ...filtering, filtering: false },
    filtering,
  ]);
});

test('a kernel that has not loaded its bridge module has no bridges', () => {
  expect(parseBridges('[{},{},{}]')).toEqual([]);
});
