import type { InstanceView, NetworkView } from '#libs/contract';
import { sshAddressOf } from './ssh-address';

const [LOCAL, DISTANT] = ['http://127.0.0.1:7470', 'https://drover.example'];
const networks = [
  { name: 'default', kind: 'user', cidr: null },
  { name: 'lan', kind: 'bridge', cidr: null },
] as NetworkView[];

const nic = (network: string, address: string | null = null) => ({ network, address });
const forwards = (hostAddress: string) => [{ guestPort: 22, protocol: 'tcp', hostPort: 4022, hostAddress }];
const guest = { name: 'web', state: 'running', host: 'h1', forwards: [], nics: [nic('default')], addresses: [] };
const way = (changes: object, url = LOCAL) => sshAddressOf({ ...guest, ...changes } as InstanceView, networks, url);

test('a forward to port 22 comes before a bridge, unless it is on the loopback of another machine', () => {
  const both = { forwards: forwards('127.0.0.1'), nics: [nic('default'), nic('lan', '10.1.0.5')] };
  expect(way(both)).toEqual({ address: '127.0.0.1', port: 4022 });
  expect(way(both, DISTANT)).toEqual({ address: '10.1.0.5', port: 22 });
  expect(way({ forwards: forwards('0.0.0.0') }, DISTANT)).toEqual({ address: 'h1', port: 4022 });
  expect(() => way({ forwards: forwards('127.0.0.1') }, DISTANT)).toThrow('can be reached only on h1');
});

test('of the addresses that a guest reports, only a real one outside NAT is taken', () => {
  const nics = [nic('default'), nic('lan')];
  const useless = ['-oProxyCommand=x', '127.0.0.1', '10.0.2.15', 'fe80::1', 'fec0::15'];
  expect(way({ nics, addresses: [...useless, '192.0.2.7'] }).address).toBe('192.0.2.7');
  expect(() => way({ nics, addresses: useless })).toThrow('no known address');
});

test('with no way in, the cause is named', () => {
  expect(() => way({ addresses: ['10.0.2.15'] })).toThrow('no forward to port 22');
  expect(() => way({ state: 'paused', forwards: forwards('127.0.0.1') })).toThrow('web is paused');
  expect(() => way({ driver: 'sim' })).toThrow('simulated');
});
