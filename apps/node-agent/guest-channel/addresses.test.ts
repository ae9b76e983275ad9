import { addressesIn } from './addresses';

const nic = (...addresses: string[]) => ({ 'ip-addresses': addresses.map((ip) => ({ 'ip-address': ip })) });

test('only addresses that others could reach are kept, once each, with IPv4 first', () => {
  const answer = [
    nic('127.0.0.1', '127.8.0.1', '::1'),
    { name: 'down0' },
    nic('fe80::1', 'fec0::15', '2001:db8::7', '169.254.3.4', '10.0.2.15'),
    nic('10.0.2.15', '10.0.0.1'),
  ];
  expect(addressesIn(answer)).toEqual(['10.0.2.15', '10.0.0.1', '2001:db8::7']);
});

test('a guest cannot pass off other text as an address, or report addresses without end', () => {
  expect(addressesIn([nic('-oProxyCommand=x', '2001:db8::7%anything', '')])).toEqual([]);
  expect(addressesIn([nic(...Array.from({ length: 200 }, (_, host) => `10.0.0.${host}`))])).toHaveLength(32);
  expect(() => addressesIn('nonsense')).toThrow();
});
