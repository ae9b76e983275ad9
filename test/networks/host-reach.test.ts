// What a guest on a `user` network reaches. Its machine and the outside are namespaces that the test makes. That machine
// has two hosts: one whose agent is root, and one whose agent is an ordinary user.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { TestCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { bootOf, sh, TINY } from '../support/guests';
import { Lab, type Namespace } from '../support/namespaces';
import { DROVER } from '../support/program';

const [OWN, OUTSIDE, ADDED] = ['192.0.2.1', '192.0.2.2', '198.51.100.1'];
const [OWN6, OUTSIDE6] = ['2001:db8::1', '2001:db8::2'];
const RESOLVER = '127.0.0.53';

/** It has no capability, and the test's own files. */
const AS_A_USER = ['unshare', '--user', '--map-user=1000', '--map-group=1000'];

/** Pages on two ports of every address, and a name server that gives OUTSIDE for any name, on 5353 and perhaps on 53. */
const SERVERS = `
  const [name, resolver] = process.argv.slice(1);
  for (const port of [8000, 8001]) require('node:http').createServer((_, reply) => reply.end(name)).listen(port);
  for (const [type, port, address] of [['udp6', 5353], ...(resolver ? [['udp4', 53, resolver]] : [])]) {
    const udp = require('node:dgram').createSocket(type).bind(port, address);
    udp.on('message', (query, from) => {
      const answer = Buffer.concat([query, Buffer.from([192, 12, 0, 1, 0, 1, 0, 0, 0, 0, 0, 4, ${OUTSIDE.split('.')}])]);
      answer.writeUInt16BE(0x8180, 2), answer.writeUInt16BE(1, 6);
      udp.send(answer, from.port, from.address);
    });
  }
  setImmediate(() => console.log('listening'));`;

/** Calls a UDP forward from the machine's loopback, says from which port, and ends when it is answered. */
const CALL_FORWARD = `
  const udp = require('node:dgram').createSocket('udp4').on('message', () => process.exit());
  setInterval(() => udp.send('hello', Number(process.argv[1]), '127.0.0.1', () => console.log(udp.address().port)), 200);`;

/** The guest has no UDP server, so a client of its own is made to send from the forwarded port. */
const fromForwardedPort = (probe: string): string => `
  range=/proc/sys/net/ipv4/ip_local_port_range; usual=$(cat $range); echo 5300 5300 >$range
  { ${probe}; } >/dev/null 2>&1 && echo answered; echo $usual >$range`;

const page = (host: string, port = 8000): string => `timeout 20 wget -q -O /dev/null http://${host}:${port}/`;
const lookUp = (server = ''): string =>
  `nslookup -type=a -timeout=2 x.test ${server} | grep -A1 ^Name | grep ${OUTSIDE}`;

const OPEN = {
  outside: page(OUTSIDE),
  'outside, by IPv6': page(`[${OUTSIDE6}]`),
  'outside, by UDP': lookUp(`${OUTSIDE}:5353`),
  "the host's resolver": lookUp(),
};

const CLOSED = {
  loopback: page('10.0.2.2'),
  'another port of loopback': page('10.0.2.2', 8001),
  'loopback, by IPv6': page('[fec0::2]'),
  'loopback, by UDP': lookUp('10.0.2.2:5353'),
  "the resolver's alias": page('10.0.2.3'),
  "the resolver's alias, by UDP": lookUp('10.0.2.3:5353'),
  'an interface': page(OWN),
  'an interface, by IPv6': page(`[${OWN6}]`),
  'an interface, by UDP': lookUp(`${OWN}:5353`),
  'an address that came later': page(ADDED),
};

const cluster = new TestCluster();
const lab = new Lab();
let machine: Namespace;

/** The names of the probes that get an answer. */
async function reached(): Promise<string[]> {
  const probes = Object.entries({ ...OPEN, ...CLOSED });
  const script = probes.map(([, probe], index) => `{ ${probe}; } >/dev/null 2>&1 && echo ${index} &`).join('\n');
  const answered = (await sh(cluster, 'web', `${script}\nwait`)).split('\n');
  return probes.flatMap(([name], index) => (answered.includes(String(index)) ? name : []));
}

/** A change of the rules takes a moment, and a busy machine may lose a datagram. What is closed must show it at once. */
async function expectToReach(also: string[], ruleHasChanged = false): Promise<void> {
  const due = [...Object.keys(OPEN), ...also];
  if (!ruleHasChanged) expect(due).toEqual(expect.arrayContaining(await reached()));
  await eventually(async () => expect(await reached()).toEqual(due));
}

async function expectForwardsToAnswerOnlyCallers(): Promise<void> {
  const [tcp, udp] = (await cluster.api.shows('/v1/instances/web', { forwards: [{}, {}] })).forwards;
  const get = `fetch('http://127.0.0.1:${tcp.hostPort}').then((reply) => reply.text()).then(console.log)`;
  expect(await eventually(() => machine.run(process.execPath, '-e', get))).toContain('web');

  const caller = machine.spawn([process.execPath, '-e', CALL_FORWARD, String(udp.hostPort)]);
  const [, port] = await caller.prints(/^(\d+)\n/);
  await eventually(async () => {
    await sh(cluster, 'web', fromForwardedPort(`nslookup -type=a -timeout=1 x.test 10.0.2.2:${port}`));
    expect(caller.child.exitCode).toBe(0);
  });
  expect(await sh(cluster, 'web', fromForwardedPort(CLOSED['loopback, by UDP']))).toBe('');
}

async function addHost(name: string, wrapper: string[]): Promise<void> {
  const { joinToken } = await cluster.api.post('/v1/hosts', { name });
  const withResolver = ['unshare', '--mount', 'sh', '-ec', 'mount --bind "$0" /etc/resolv.conf; exec "$@"'];
  const agent = [DROVER, 'agent', '--dir', join(lab.dir, name), '--join', joinToken];
  machine.spawn([...withResolver, join(lab.dir, 'resolv.conf'), ...wrapper, ...agent]);
  await cluster.api.shows(`/v1/hosts/${name}`, { state: 'up' });
}

async function allowHost(list: string): Promise<void> {
  expect(await cluster.cli('network', 'set', 'default', '--allow-host', list)).toMatchObject({ status: 0 });
}

beforeAll(async () => {
  cluster.onRemove(() => lab.remove());
  await cluster.start();
  machine = await lab.add('machine');
  const outside = await lab.add('outside');
  await machine.wire('uplink', outside, 'uplink');
  await machine.ip(`addr add ${OWN}/24 dev uplink`, `addr add ${OWN6}/64 dev uplink nodad`);
  await outside.ip(`addr add ${OUTSIDE}/24 dev uplink`, `addr add ${OUTSIDE6}/64 dev uplink nodad`);
  await machine.spawn([process.execPath, '-e', SERVERS, 'machine', RESOLVER]).prints(/listening/);
  await outside.spawn([process.execPath, '-e', SERVERS, 'outside']).prints(/listening/);
  writeFileSync(join(lab.dir, 'resolv.conf'), `nameserver ${RESOLVER}\n`);
  for (const url of [cluster.file.url, cluster.file.nats.url]) await machine.relayIn(Number(new URL(url).port));
  await Promise.all([addHost('as-root', []), addHost('as-user', AS_A_USER)]);

  // A port below 1024 leaves QEMU a capability, which must not cost it its filter.
  const forwards = [
    { guestPort: 80, hostPort: 80 },
    { guestPort: 5300, protocol: 'udp' },
  ];
  await cluster.api.running('web', { ...TINY, host: 'as-root', forwards });
  await eventually(() => sh(cluster, 'web', `${OPEN.outside} && ${OPEN['outside, by IPv6']}`));
  await machine.ip(`addr add ${ADDED}/32 dev uplink`);
});

afterAll(() => cluster.remove());

// Each test starts where the last one ended.
test("under a root agent, a guest reaches the outside and its host's resolver, and nothing else of its host", async () => {
  await expectToReach([]);
  await expectForwardsToAnswerOnlyCallers();
});

test('a refusal that has to wait for the guest to be found does not end it', async () => {
  // QEMU holds its answers while it asks who has these addresses.
  const tries = [11, 12, 13].map(
    (n) =>
      `ip addr add fec0::${n}/64 dev eth0 nodad || ip addr add fec0::${n}/64 dev eth0; ${page('[fec0::2]')} & ${page('[fec0::2]', 8001)} & wait; ip addr del fec0::${n}/64 dev eth0`,
  );
  const flood = `for n in $(seq 20); do ${page('10.0.2.2')} & ${page('[fec0::2]')} & done; wait`;
  const boot = await bootOf(cluster, 'web');
  await sh(cluster, 'web', `{ ${tries.join('; ')}; ${flood}; } >/dev/null 2>&1`);
  expect(await bootOf(cluster, 'web')).toBe(boot);
});

test('allowHost opens what it lists to a running guest, and no more', async () => {
  await allowHost('127.0.0.0/8,::1,192.0.2.0/24,2001:db8::/64,198.51.100.1');
  await expectToReach(
    Object.keys(CLOSED).filter((name) => !name.includes('alias')),
    true,
  );
  await allowHost(`10.0.2.2:8000,[${OWN6}]:8000`);
  await expectToReach(['loopback', 'an interface, by IPv6'], true);
  expect((await cluster.cli('network', 'show', 'default')).stdout).toContain(`10.0.2.2:8000, [${OWN6}]:8000`);
});

test("the same holds after a migration to an ordinary user's agent", async () => {
  await machine.run('sysctl', '-qw', 'net.ipv4.ip_unprivileged_port_start=80');
  const boot = await bootOf(cluster, 'web');
  expect(await cluster.cli('instance', 'migrate', 'web', '--to', 'as-user')).toMatchObject({ status: 0 });
  expect(await bootOf(cluster, 'web')).toBe(boot);
  await expectToReach(['loopback', 'an interface, by IPv6']);
  await expectForwardsToAnswerOnlyCallers();
});

test('the two hosts listen on one address, so a port that one has taken is refused on the other', async () => {
  const request = { ...TINY, host: 'as-root', forwards: [{ guestPort: 80, hostPort: 80 }] };
  await cluster.api.create('rival', request);
  const reason = expect.stringContaining('as-root: another instance has the host port 80/tcp');
  await cluster.api.shows('/v1/instances/rival', { state: 'pending', reason });
  await cluster.api.delete('/v1/instances/rival');
});

test('what allowHost lost while a guest was suspended is closed when it resumes', async () => {
  expect(await cluster.cli('instance', 'suspend', 'web')).toMatchObject({ status: 0 });
  await allowHost('');
  expect(await cluster.cli('instance', 'resume', 'web')).toMatchObject({ status: 0 });
  await expectToReach([]);
  await expectForwardsToAnswerOnlyCallers();
});
