import { candidatePorts } from './ports';

test.each([
  ['the usual range', { first: 32768, last: 60999 }, [12000, 19999]],
  ['a range that takes some quiet ports', { first: 15000, last: 65000 }, [12000, 14999]],
  ['a range that takes all quiet ports', { first: 9000, last: 65535 }, [1024, 8999]],
])('ephemeral ports are avoided, given %s', (_, ephemeral, bounds) => {
  const ports = candidatePorts(ephemeral);
  expect([ports[0], ports.at(-1)]).toEqual(bounds);
});

test('there is still a choice when every port is ephemeral', () => {
  expect(candidatePorts({ first: 1024, last: 65535 })).toContain(12000);
});
