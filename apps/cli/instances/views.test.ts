import { addressOf } from '#libs/notation';

test.each([
  [80, 'tcp', '127.0.0.1', 'http://127.0.0.1:41234'],
  [443, 'tcp', '::1', 'https://[::1]:41234'],
  [22, 'tcp', '0.0.0.0', 'rack1-3:41234'],
  [80, 'udp', '10.0.0.7', '10.0.0.7:41234'],
  [80, 'tcp', null, undefined],
] as const)('a forward of %d/%s on %s is reached at %s', (guestPort, protocol, hostAddress, address) => {
  expect(addressOf({ guestPort, protocol, hostAddress, hostPort: 41_234 }, 'rack1-3')).toBe(address);
});
