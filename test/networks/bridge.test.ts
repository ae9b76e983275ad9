import { mkdirSync } from 'node:fs';
import type { Socket } from 'node:net';
import { join } from 'node:path';
import { bridgeNic, runWith } from '../../apps/node-agent/network/runs.testing';
import type { Run } from '#libs/control';
import { TestCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { expectClean, Lan, tapsOf } from '../support/lan';
import { Lab, type Namespace } from '../support/namespaces';
import { arp, icmpv6, ipv4, ipv6, ofType, type Packet, Plug, tagged, udp } from '../support/namespaces-frames';
import { ROOT } from '../support/program';

/** Ends the processes that own a lab host's tables. Gives their number. */
async function killRuleHolders(host: Namespace): Promise<number> {
  const script = `for pid in $(ip netns pids "$1"); do grep -qs ^rule-holder /proc/$pid/comm && kill -KILL $pid && echo; done; true`;
  return (await host.run('sh', '-c', script, 'sh', host.name)).length;
}

const STRANGER = '52:00:00:00:00:66';

/** Asks the kernel to do it, which the agent must not, so this is a second opinion. */
const canTag = (host: Namespace): Promise<boolean> =>
  host.ip('link add probe type bridge vlan_filtering 1', 'link delete probe').then(
    () => true,
    () => false,
  );

describe("one host's taps", () => {
  const MAC = '52:00:00:00:00:01';
  const ADDRESS = '10.9.0.2';
  const fixed = bridgeNic(MAC, { ip: { address: ADDRESS, prefix: 24, gateway: null } });
  const CALL = `
    const [module, dir, method, run] = process.argv.slice(1);
    const networking = new (require(module).Networking)({ dir, logger: { info() {}, warn() {} } });
    networking[method](JSON.parse(run))
      .then((value) => ({ value }), (error) => ({ error: error.message }))
      .then((outcome) => console.log(JSON.stringify(outcome)));`;
  const POWERLESS = ['setpriv', '--bounding-set', '-net_admin'];

  let lab: Lab;
  let host: Namespace;

  /** Each call is a process of its own, as if the agent had restarted. */
  async function call(method: string, run: Run | null = null, wrapper: string[] = []): Promise<any> {
    if (run) mkdirSync(join(lab.dir, 'runs', run.run), { recursive: true });
    const module = join(ROOT, 'dist/apps/node-agent/network');
    const command = [...wrapper, process.execPath, '-e', CALL, module, lab.dir, method, JSON.stringify(run)];
    const { value, error } = JSON.parse(await host.run(...command));
    if (error) throw new Error(error);
    return value;
  }

  const plugIn = async (run: Run): Promise<Plug> => Plug.into(lab, host, (await call('prepare', run))[1]);

  beforeEach(async () => {
    lab = new Lab();
    host = await lab.add('host');
    await host.ip('link add br0 up type bridge');
  });

  afterEach(() => lab.remove());

  /** Whether it passes with a fixed address, whether it does without one, and the frame. */
  const FRAMES: Record<string, [boolean, boolean, Packet, string?]> = {
    'its own IP': [true, true, ipv4(ADDRESS, udp(1000, 2000))],
    'its own ARP': [true, true, arp(MAC, ADDRESS)],
    'an ARP probe': [true, true, arp(MAC, '0.0.0.0')],
    'a DHCP request': [true, true, ipv4('0.0.0.0', udp(68, 67))],
    "QEMU's announcement": [true, true, ofType(0x8035)],
    "another's IP": [false, true, ipv4('10.9.0.3', udp(1000, 2000))],
    "a DHCP request from another's IP": [false, true, ipv4('10.9.0.3', udp(68, 67))],
    'IP from no address': [false, true, ipv4('0.0.0.0', udp(1000, 2000))],
    "ARP for another's IP": [false, true, arp(MAC, '10.9.0.3')],
    IPv6: [false, true, ipv6('udp', udp(1000, 2000))],
    'a router solicitation': [false, true, ipv6('icmp', icmpv6(133))],
    "another's MAC": [false, false, ipv4(ADDRESS, udp(1000, 2000)), STRANGER],
    "ARP for another's MAC": [false, false, arp(STRANGER, ADDRESS)],
    'a DHCP reply': [false, false, ipv4(ADDRESS, udp(67, 68))],
    'a DHCP reply from an odd port': [false, false, ipv4(ADDRESS, udp(1000, 68))],
    'a DHCPv6 reply': [false, false, ipv6('udp', udp(547, 546))],
    'a router advertisement': [false, false, ipv6('icmp', icmpv6(134))],
    'an IPv6 redirect': [false, false, ipv6('icmp', icmpv6(137))],
    'an 802.1Q tag': [false, false, tagged(0x8100, ipv4(ADDRESS, udp(1000, 2000)))],
    'an 802.1ad tag': [false, false, tagged(0x88a8, ipv4(ADDRESS, udp(1000, 2000)))],
    'an 802.3 frame, as spanning tree sends': [false, false, ofType(46)],
  };

  test.each([
    ['a fixed address', fixed, 0],
    ['DHCP', bridgeNic(MAC), 1],
  ] as const)(
    'the guard of a NIC with %s passes only what is honest, even after a flush with no agent',
    async (_, nic, column) => {
      // The bridge's own IP hooks would trim the labels.
      await host.run('sysctl', '-qew', ...['iptables', 'ip6tables'].map((key) => `net.bridge.bridge-nf-call-${key}=0`));
      const [guest, neighbour] = await Promise.all(
        [nic, bridgeNic('52:00:00:00:00:02')].map((n) => plugIn(runWith([n]))),
      );
      const names = Object.keys(FRAMES);
      // Frames keep their order, so once an honest one has arrived, all before it have arrived or been dropped.
      const flush = (label: string) =>
        eventually(() => {
          guest!.send(MAC, arp(MAC, ADDRESS), label);
          expect(neighbour!.hasHeard(label)).toBe(true);
        });
      async function passing(round: string): Promise<string[]> {
        await flush(`${round} begins`);
        for (const [name, [, , packet, mac = MAC]] of Object.entries(FRAMES)) guest!.send(mac, packet, round + name);
        await flush(`${round} ends`);
        return names.filter((name) => neighbour!.hasHeard(round + name));
      }

      const honest = names.filter((name) => FRAMES[name]![column]);
      expect(await passing('guarded')).toEqual(honest);
      await host.run('nft', 'flush', 'ruleset');
      expect(await passing('flushed')).toEqual(honest);
      expect(await killRuleHolders(host)).toBe(2);
      await eventually(async () => expect(await host.rules()).toBe(''));
      expect(await passing('unguarded')).toEqual(names);
    },
  );

  test('two runs of one instance have taps and guards of their own, which go with them', async () => {
    const [source, target] = [1, 2].map(() => runWith([fixed, bridgeNic('52:00:00:00:00:02')]));
    const [, args] = await Promise.all([call('prepare', source), call('prepare', target)]);
    expect(await tapsOf(host)).toHaveLength(4);

    await Promise.all([call('release', source), call('release', source)]);
    const kept = args
      .join(' ')
      .match(/drv\w+/g)
      .sort();
    expect((await tapsOf(host)).sort()).toEqual(kept);
    expect((await host.rules()).match(/(?<=device ")\w+/g)!.sort()).toEqual(kept);

    await host.ip(`link delete ${kept[0]}`);
    await call('release', target);
    await expectClean(host);
  });

  test("a tap changes neither its bridge's address nor its MTU", async () => {
    await host.ip('link add uplink address fc:00:00:00:00:01 mtu 9000 master br0 type veth peer name far');
    await call('prepare', runWith([fixed]));
    const [bridge] = JSON.parse(await host.run('ip', '-json', 'link', 'show', 'br0'));
    expect(bridge).toMatchObject({ address: 'fc:00:00:00:00:01', mtu: 9000 });
  });

  test('a start that is refused, or fails halfway, leaves nothing', async () => {
    const lost = runWith([fixed, bridgeNic(STRANGER, { bridge: 'br1' })]);
    await expect(call('prepare', lost)).rejects.toThrow('needs the bridge br1, which this host lacks');
    await expect(call('prepare', runWith([{ ...fixed, vlan: 20 }]))).rejects.toThrow(
      (await canTag(host)) ? 'vlan_filtering is off' : 'kernel has no VLAN filtering',
    );
    await expect(call('prepare', runWith([fixed, bridgeNic('zz')]))).rejects.toThrow(/to its bridge: nft failed/);
    await expectClean(host);
    await call('release', lost);
  });

  test('a host offers its bridges, and VLANs only if its kernel has them', async () => {
    expect(await call('survey')).toEqual({ bridges: ['br0'], features: (await canTag(host)) ? ['vlan'] : [] });
  });

  test('an agent without the privilege offers no bridges, and says why it cannot use one', async () => {
    const run = runWith([fixed]);
    expect(await call('survey', null, POWERLESS)).toEqual({ bridges: [], features: [] });
    await expect(call('prepare', run, POWERLESS)).rejects.toThrow('need an agent that runs as root');
    await call('release', run, POWERLESS);
  });
});

// Each test starts where the last one ended.
describe('two hosts and a client on one LAN', () => {
  const GUEST = '10.9.0.2';
  const BOOT_ID = 'cat /proc/sys/kernel/random/boot_id';
  const userData = '#!/bin/sh\nnc -l -p 7 -e cat >/dev/null 2>&1 &\n';
  const request = { driver: 'qemu', image: 'tiny', memoryMiB: 96 };

  let cluster: TestCluster;
  let hosts: Record<string, Namespace>;
  let client: Namespace;
  let mac: string;
  let at: string;
  let echo: Socket;
  let [sent, echoed] = ['', ''];

  async function sh(script: string): Promise<string> {
    const result = await cluster.api.post('/v1/instances/web/exec', { command: ['sh', '-ec', script] });
    expect(result).toMatchObject({ exitCode: 0 });
    return result.stdout;
  }

  /** Moves the guest to the other host, while the client talks to it. */
  async function migrate(): Promise<void> {
    const [source, target] = [at, at === 'h1' ? 'h2' : 'h1'];
    const say = () => {
      const line = `${sent.length}\n`;
      sent += line;
      echo.write(line);
    };
    const boot = await sh(BOOT_ID);
    const talking = setInterval(say, 10);
    try {
      await cluster.api.post('/v1/instances/web/migrate', { host: target });
      const same = { nics: [{ mac, address: GUEST }, {}], addresses: expect.arrayContaining([GUEST]) };
      await cluster.api.shows('/v1/instances/web', { state: 'running', host: (at = target), reason: null, ...same });
      await eventually(() => expectClean(hosts[source]!));
    } finally {
      clearInterval(talking);
    }
    expect(await sh(BOOT_ID)).toBe(boot);
    say();
    await eventually(() => expect(echoed).toBe(sent));
  }

  beforeAll(async () => {
    cluster = new TestCluster();
    const lan = new Lan(cluster);
    await cluster.start();
    await lan.start();
    ({ client, hosts } = lan);
    await hosts.h1!.ip('link set br0 mtu 1400');
    await hosts.h2!.ip('link set br0 mtu 1450');
  });

  afterAll(async () => {
    echo?.destroy();
    await cluster.remove();
  });

  test('a guest takes the address that drover hands out, and shows it beside that of its user NIC', async () => {
    const nics = [{ network: 'lan' }, { network: 'default' }];
    const web = await cluster.api.running('web', { ...request, userData, nics });
    expect(web.nics[0]).toMatchObject({ network: 'lan', address: GUEST });
    [mac, at] = [web.nics[0].mac, web.host];

    const settings = await eventually(() => sh('ip address; ip route; cat /etc/resolv.conf'));
    expect(settings).toMatch(new RegExp(`${mac} .*\\s+inet ${GUEST}/24`));
    expect(settings).toMatch(new RegExp(`${web.nics[1].mac} .*\\s+inet 10.0.2.15/24`));
    expect(settings).toMatch(/default via 10\.9\.0\.1 .*nameserver 10\.9\.0\.1/s);
    await cluster.api.shows('/v1/instances/web', { addresses: expect.arrayContaining([GUEST, '10.0.2.15']) });
  });

  test("the guest has its bridge's MTU on that NIC alone", async () => {
    expect(await sh('cat /sys/class/net/eth[01]/mtu')).toBe(`${at === 'h1' ? 1400 : 1450}\n1500\n`);
  });

  test('an open TCP connection survives its migration, to a bridge with another MTU', async () => {
    await eventually(() => sh('netstat -ltn | grep ":7 "'));
    echo = (await client.connect(GUEST, 7)).setEncoding('utf8').on('data', (text) => (echoed += text));
    echo.write((sent = 'hello\n'));
    await eventually(() => expect(echoed).toBe(sent));
    await migrate();
    expect(await client.run('ip', 'neighbour', 'show', GUEST)).toContain(mac);
  });

  test('on its new host, what it sends from another address or MAC is dropped, before and after a flush', async () => {
    await client.run(
      'nft',
      `table bridge watch {
        set senders { type ether_addr . ipv4_addr; flags dynamic; }
        chain arrivals { type filter hook prerouting priority 0; icmp type echo-request add @senders { ether saddr . ip saddr }; }
      }`,
    );
    // A broadcast needs no ARP, so it surely leaves the guest. The last ping is answered after the others have gone by.
    const spoof = `
      shout() { ping -c 1 -W 1 -I "$1" 10.9.0.255 | grep '1 packets transmitted'; }
      ip address add 10.9.0.99/24 dev eth0; shout 10.9.0.99; ip address del 10.9.0.99/24 dev eth0
      ip link set eth0 address ${STRANGER}; shout ${GUEST}; ip link set eth0 address ${mac}
      ping -c 1 10.9.0.1`;
    async function senders(): Promise<string[]> {
      await sh(spoof);
      return (await client.rules()).match(/[\da-f:]{17} \. [\d.]+/g)!.sort();
    }

    expect(await senders()).toEqual([`${mac} . ${GUEST}`]);
    await hosts[at]!.run('nft', 'flush', 'ruleset');
    expect(await senders()).toEqual([`${mac} . ${GUEST}`]);
  });

  test('rules whose holder is killed come back, each time', async () => {
    // A table that is made anew has another handle.
    const listing = () => hosts[at]!.run('nft', '--handle', 'list', 'ruleset');
    for (let round = 0; round < 2; round++) {
      const before = await listing();
      expect(await killRuleHolders(hosts[at]!)).toBe(1);
      await eventually(async () => expect([before, '']).not.toContain(await listing()));
      expect(await hosts[at]!.rules()).toContain(`ether saddr != ${mac} drop`);
    }
  });

  test('the connection survives the way back too, where the guest is guarded anew', async () => {
    await migrate();
    expect(await hosts[at]!.rules()).toContain(`ether saddr != ${mac} drop`);
  });

  test('an instance on a VLAN that no host can give it does not start, and says why', async () => {
    await cluster.api.post('/v1/networks', { name: 'tagged', bridge: 'br0', vlan: 20 });
    await cluster.api.create('apart', { ...request, nics: [{ network: 'tagged' }] });
    const refusal = (await canTag(client))
      ? { reason: expect.stringContaining('vlan_filtering is off') }
      : { state: 'pending', reason: expect.stringContaining('VLAN') };
    await cluster.api.shows('/v1/instances/apart', refusal);
    await cluster.api.delete('/v1/instances/apart');
  });

  test('a destroyed guest leaves no tap and no rule', async () => {
    expect(await tapsOf(hosts[at]!)).toHaveLength(1);
    const { id } = await cluster.api.delete('/v1/instances/web');
    await cluster.api.reaches(id, 'destroyed');
    for (const host of Object.values(hosts)) await eventually(() => expectClean(host));
  });
});
