import { inOrderOf, missingFrom, parseForwards, planForwards } from './forwards';

const table = `Hub -1 (net0):\r
  Protocol[State]    FD  Source Address  Port   Dest. Address  Port RecvQ SendQ\r
  TCP[ESTABLISHED]   21       127.0.0.1 40001       10.0.2.15    80     0     0\r
  TCP[HOST_FORWARD]  14       127.0.0.1 40001       10.0.2.15    80     0     0\r
  TCP[HOST_FORWARD]  13       127.0.0.1  8080       10.0.2.15    80     0     0\r
  UDP[HOST_FORWARD]  12               * 40002       10.0.2.15    53     0     0\r
`;

test('listeners are read without connections, and put in the order that was asked for', () => {
  const wanted = [
    { protocol: 'udp', guestPort: 53, hostPort: null },
    { protocol: 'tcp', guestPort: 80, hostPort: 8080 },
    { protocol: 'tcp', guestPort: 80, hostPort: null },
  ] as const;
  expect(inOrderOf(wanted, parseForwards(table))).toEqual([
    { protocol: 'udp', guestPort: 53, hostPort: 40002, hostAddress: '0.0.0.0' },
    { protocol: 'tcp', guestPort: 80, hostPort: 8080, hostAddress: '127.0.0.1' },
    { protocol: 'tcp', guestPort: 80, hostPort: 40001, hostAddress: '127.0.0.1' },
  ]);
});

test('each open port answers for one forward, and fixed ports are due before free ones', () => {
  const free = { protocol: 'tcp', guestPort: 80, hostPort: null } as const;
  const fixed = (hostPort: number) => ({ ...free, hostPort });
  expect(missingFrom([free, free, fixed(8080), fixed(8081)], parseForwards(table))).toEqual([fixed(8081), free]);
});

test("an exposure adds a forward for each port that has none, after the guest's own and up to the limit", () => {
  const own = [{ protocol: 'tcp', guestPort: 80, hostPort: 8080 }] as const;
  const free = (guestPort: number, protocol = 'tcp') => ({ protocol, guestPort, hostPort: null });
  const tcp = (from: number, to: number) => ({ protocol: 'tcp', from, to }) as const;
  expect(planForwards(own, [tcp(79, 81), tcp(81, 81), { protocol: 'udp', from: 80, to: 80 }])).toEqual({
    wanted: [...own, free(79), free(81), free(80, 'udp')],
    overflows: false,
  });
  const full = planForwards(own, [tcp(1, 31)]);
  expect([full.wanted.length, full.overflows]).toEqual([32, false]);
  expect(planForwards(own, [tcp(1, 65_535)])).toEqual({ wanted: full.wanted, overflows: true });
});
