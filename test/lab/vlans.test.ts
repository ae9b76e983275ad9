import { api, host1, host2, hosts, shows, useCluster } from './support/cluster';
import { Guest } from './support/guest';
import { patiently } from './support/machine';

useCluster();

const [server, client, stranger] = ['server', 'client', 'stranger'].map((name) => new Guest(name));

const reaches = async (guest: Guest, address: string): Promise<boolean> =>
  (await guest.sh(`ping -c 3 -W 5 ${address} >/dev/null; echo $?`)) === '0';

beforeAll(async () => {
  // With IPv6, the host's kernel greets each guest on its tap, and no guest would have heard nothing at all.
  const bridge = `sysctl -w net.ipv6.conf.default.disable_ipv6=1
    ip link add br0 up type bridge
    ip link set eth1 up master br0
    ip link set br0 type bridge vlan_filtering 1
    for vlan in 20 30; do bridge vlan add dev eth1 vid $vlan; done`;
  await Promise.all(hosts.map((host) => host.sh(bridge)));
  await Promise.all(hosts.map(({ name }) => shows(`/v1/hosts/${name}`, { bridges: ['br0'] })));
  // One range for both, so that nothing but the tags keeps them apart.
  for (const vlan of [20, 30])
    await api.post('/v1/networks', { name: `v${vlan}`, bridge: 'br0', vlan, cidr: '10.9.0.0/24' });
  const on = (network: string, last: number) => ({ storage: 'shared', nics: [{ network, address: `10.9.0.${last}` }] });
  await Promise.all([
    server.create({ ...on('v20', 10), host: host1.name }),
    client.create({ ...on('v20', 11), host: host2.name }),
  ]);
  await stranger.create({ ...on('v30', 12), host: host1.name });
});

test('a guest reaches its own VLAN on another host, and another VLAN on no host', async () => {
  expect(await reaches(client, '10.9.0.10')).toBe(true);
  expect(await reaches(stranger, '10.9.0.10')).toBe(false);
  expect(await reaches(stranger, '10.9.0.11')).toBe(false);
  expect(await stranger.sh('cat /sys/class/net/eth0/statistics/rx_packets')).toBe('0');
});

test('an open connection survives migrations, and the VLANs stay apart', async () => {
  await server.sh(`setsid sh -c 'sleep 9999 | nc -l -p 9000 >/run/got' </dev/null >/dev/null 2>&1 &`);
  await patiently(() => server.sh('netstat -ltn | grep :9000'));
  const count = 'n=0; while echo $((n += 1)); do sleep 1; done';
  await client.sh(`setsid sh -c '(${count}) | nc 10.9.0.10 9000' </dev/null >/dev/null 2>&1 &`);
  const received = async () => (await server.sh('cat /run/got')).split('\n').map(Number);
  for (const host of [host2, host1]) {
    await server.migrateTo(host);
    const before = await received();
    await patiently(async () => expect((await received()).length).toBeGreaterThan(before.length + 2));
  }
  const numbers = await received();
  expect(numbers).toEqual(numbers.map((_, index) => index + 1));
  expect(await reaches(stranger, '10.9.0.10')).toBe(false);
});
