// The gate's rules against the real kernel. A cable named as the tap leads to a namespace that stands in for the guest.
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { bridgedNicsOf } from '../../apps/node-agent/network/nics';
import { bridgeNic, runWith } from '../../apps/node-agent/network/runs.testing';
import type { Exposure } from '#libs/control';
import { Lab, type Namespace } from '../support/namespaces';
import { ROOT } from '../support/program';

const [GUEST, GUEST6] = ['10.9.0.2', 'fd00::2'];
const [OUTSIDER, OUTSIDER6, INSIDER] = ['10.9.0.1', 'fd00::1', '10.9.0.3'];

const CALL = `
  const [module, dir, method, args] = process.argv.slice(1);
  new (require(module).Networking)({ dir })[method](...JSON.parse(args)).catch((error) => console.log(error.message));`;

const ECHO = `
  for (const port of [68, 80, 81, 90]) {
    require('node:net').createServer((socket) => socket.on('error', () => {}).end('hello')).listen(port);
    const udp = require('node:dgram').createSocket('udp6');
    udp.on('message', (message, from) => udp.send(message, from.port, from.address)).bind(port);
  }
  setImmediate(() => console.log('listening'));`;

/** Prints the names of the probes that are answered. It waits for those that should be, and then a little for the rest. */
const PROBE = `
  const probes = Object.entries(JSON.parse(process.argv[1]));
  const answered = new Set();
  for (const [name, [, protocol, from, host, port, localPort = 0]] of probes) {
    const note = () => answered.add(name);
    if (protocol === 'tcp') require('node:net').connect({ host, port, localAddress: from }).on('data', note).on('error', () => {});
    else {
      const udp = require('node:dgram').createSocket(host.includes(':') ? 'udp6' : 'udp4').on('message', note);
      // It is too large for one frame.
      udp.bind(localPort, from, () => setInterval(() => udp.send(Buffer.alloc(4000), port, host, () => {}), 50));
    }
  }
  const end = () => { console.log(JSON.stringify([...answered])); process.exit(); };
  setInterval(() => probes.every(([name, [due]]) => !due || answered.has(name)) && setTimeout(end, 300), 50);
  setTimeout(end, 20000);`;

type Probe = [answered: boolean, protocol: 'tcp' | 'udp', from: string, to: string, port: number, fromPort?: number];

const MAC = '52:00:00:00:00:01';
const run = runWith([bridgeNic(MAC)]);
const { tap } = bridgedNicsOf(run)[0]!;
const lab = new Lab();
let host: Namespace;
let guest: Namespace;

/** Each call is a process of its own, as if the agent had restarted. Gives its error. */
const call = (method: string, ...args: unknown[]): Promise<string> =>
  host.run(
    ...[process.execPath, '-e', CALL, join(ROOT, 'dist/apps/node-agent/network')],
    ...[lab.dir, method, JSON.stringify([run, ...args])],
  );

const setExposure = async (exposure: Exposure | null) => expect(await call('setExposure', exposure)).toBe('');

async function expectAnswers(from: Namespace, probes: Record<string, Probe>): Promise<void> {
  const answered = JSON.parse(await from.run(process.execPath, '-e', PROBE, JSON.stringify(probes)));
  const due = Object.keys(probes).filter((name) => probes[name]![0]);
  expect(answered.sort()).toEqual(due.sort());
}

beforeAll(async () => {
  mkdirSync(join(lab.dir, 'runs', run.run), { recursive: true });
  [host, guest] = [await lab.add('host'), await lab.add('guest')];
  await host.wire(tap, guest, 'eth0');
  await guest.ip(`link set eth0 address ${MAC}`);
  await host.ip('link add br0 up type bridge', `link set ${tap} master br0`, `addr add ${OUTSIDER6}/64 dev br0 nodad`);
  await host.ip(`addr add ${OUTSIDER}/24 dev br0`, `addr add ${INSIDER}/24 dev br0`);
  await guest.ip(`addr add ${GUEST}/24 dev eth0`, `addr add ${GUEST6}/64 dev eth0 nodad`);
  await Promise.all([host, guest].map((each) => each.spawn([process.execPath, '-e', ECHO]).prints(/listening/)));
});

afterAll(() => lab.remove());

test('tables with no owner, as 0.1.0 left them, are taken over', async () => {
  await host.run('nft', `add table netdev drover-${tap}; add table netdev drover-${tap}-gate`);
  await setExposure({ ports: [], trustedAddresses: [] });
  await host.run('nft', 'flush', 'ruleset');
  expect(await host.rules()).toMatch(/ether saddr != .*policy drop/s);
});

test('a gate admits its ports, its insiders and DHCP, and the guest still reaches out', async () => {
  const ports = [
    { protocol: 'tcp', from: 79, to: 80 },
    { protocol: 'tcp', from: 80, to: 80 },
    { protocol: 'udp', from: 81, to: 81 },
  ] as const;
  await setExposure({ ports: [...ports], trustedAddresses: [INSIDER] });
  await expectAnswers(host, {
    'open TCP': [true, 'tcp', OUTSIDER, GUEST, 80],
    'open UDP': [true, 'udp', OUTSIDER, GUEST, 81],
    'open TCP over IPv6': [true, 'tcp', OUTSIDER6, GUEST6, 80],
    'closed TCP': [false, 'tcp', OUTSIDER, GUEST, 81],
    'closed UDP': [false, 'udp', OUTSIDER, GUEST, 80],
    'closed TCP over IPv6': [false, 'tcp', OUTSIDER6, GUEST6, 81],
    'closed UDP over IPv6': [false, 'udp', OUTSIDER6, GUEST6, 80],
    "an insider's TCP": [true, 'tcp', INSIDER, GUEST, 90],
    "an insider's UDP": [true, 'udp', INSIDER, GUEST, 90],
    'a DHCP reply': [true, 'udp', OUTSIDER, GUEST, 68, 67],
  });
  await expectAnswers(guest, {
    TCP: [true, 'tcp', GUEST, OUTSIDER, 90],
    UDP: [true, 'udp', GUEST, OUTSIDER, 90, 5000],
    'TCP over IPv6': [true, 'tcp', GUEST6, OUTSIDER6, 90],
    'UDP over IPv6': [true, 'udp', GUEST6, OUTSIDER6, 90],
  });
});

test("a new gate replaces the old, keeps the guest's own flows, and outlasts a flush of the host's rules", async () => {
  await setExposure({ ports: [{ protocol: 'tcp', from: 90, to: 90 }], trustedAddresses: [] });
  expect(await host.rules()).toContain(`${OUTSIDER} . 90 . 5000`);
  await host.run('nft', 'flush', 'ruleset');
  await expectAnswers(host, {
    opened: [true, 'tcp', OUTSIDER, GUEST, 90],
    closed: [false, 'tcp', OUTSIDER, GUEST, 80],
    'a former insider': [false, 'tcp', INSIDER, GUEST, 81],
  });
});

test('a guest whose gate the kernel refuses is cut off, until it has none', async () => {
  expect(await call('setExposure', { ports: [], trustedAddresses: ['1.2.3.4/99'] })).toMatch(
    /cut off from its bridge.*nft failed/,
  );
  await expectAnswers(host, { 'once open': [false, 'tcp', OUTSIDER, GUEST, 90] });
  await setExposure(null);
  await expectAnswers(host, { 'never opened': [true, 'tcp', OUTSIDER, GUEST, 81] });
  expect(await host.rules()).not.toContain('-gate');
});
