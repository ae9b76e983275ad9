import fc from 'fast-check';
import { type Demand, fits, Fleet, type Preference, type Room, STRATEGIES } from '.';
import { demand, room, type Wanted } from './room.testing';

const SPREAD: Preference = { strategy: 'spread', prefer: null, avoid: [] };

function fleetOf(rooms: readonly Room[]) {
  const fleet = new Fleet();
  for (const each of rooms) fleet.set(each.name, each);
  return fleet;
}

test.each<[string, Partial<Preference>, Wanted, string | undefined]>([
  ['spread takes the least loaded host, and of equals the earliest', {}, {}, 'idle'],
  ['pack takes the fullest host', { strategy: 'pack' }, {}, 'busy'],
  ['pack passes over a host that is too full', { strategy: 'pack' }, { cores: 2 }, 'half'],
  ['a preferred host wins if it fits', { prefer: 'busy' }, {}, 'busy'],
  ['a preferred host gives way if it is too full', { prefer: 'busy' }, { cores: 2 }, 'idle'],
  ['a preferred host gives way if it is unknown', { prefer: 'gone' }, {}, 'idle'],
  ['a preferred host gives way if it is also avoided', { prefer: 'busy', avoid: ['busy'] }, {}, 'idle'],
  ['an avoided host is passed over', { avoid: ['idle'] }, {}, 'twin'],
  ['an avoided host is better than none', { avoid: ['idle', 'twin'] }, { cores: 8 }, 'idle'],
  ['a pin beats every preference', { prefer: 'idle', avoid: ['half'] }, { pinnedTo: 'half' }, 'half'],
  ['a pin never gives way', {}, { pinnedTo: 'busy', cores: 2 }, undefined],
  ['local disks never give way', {}, { disksOn: 'busy', cores: 2 }, undefined],
  ['what fits nowhere gets no host', {}, { cores: 9 }, undefined],
])('%s', (_rule, preference, wanted, chosen) => {
  const fleet = fleetOf([
    room({ name: 'twin', order: 4 }),
    room({ name: 'busy', order: 1, freeCores: 1, freeMiB: 1024 }),
    room({ name: 'half', order: 2, freeCores: 4, freeMiB: 4096 }),
    room({ name: 'idle', order: 3 }),
  ]);
  expect(fleet.choose(demand(wanted), { ...SPREAD, ...preference })?.name).toBe(chosen);
});

function scan(rooms: Iterable<Room>, wanted: Demand, { strategy, prefer, avoid }: Preference) {
  const free = (each: Room) => each.freeCores / each.cores + each.freeMiB / each.memoryMiB;
  const fitting = [...rooms]
    .filter((each) => fits(each, wanted))
    .sort((a, b) => (strategy === 'pack' ? free(a) - free(b) : free(b) - free(a)) || a.order - b.order);
  const welcome = fitting.filter(({ name }) => !avoid.includes(name));
  return welcome.find(({ name }) => name === prefer) ?? welcome[0] ?? fitting[0];
}

test('choosing equals a scan of every host, however hosts come, change and go', () => {
  const order = fc.nat(24);
  const name = order.map((index) => `h${index}`);
  const rarely = <T>(value: fc.Arbitrary<T>) => fc.oneof({ arbitrary: fc.constant(null), weight: 6 }, value);
  const offer = fc.record({
    cordoned: fc.nat(5).map((roll) => roll === 0),
    roles: fc.constantFrom(['*'], ['*', '~r1'], ['r1', 'r2']),
    cores: fc.constantFrom(8, 16),
    freeCores: fc.integer({ min: -1, max: 8 }),
    freeMiB: fc.nat(8).map((gib) => gib * 1024),
    apartKeys: fc.subarray(['a', 'b']),
  });
  const wanted = fc.record({
    // More kinds of need than the fleet keeps rankings for.
    needs: fc.record({ role: fc.oneof(fc.nat(2), fc.nat(60)).map((index) => `r${index}`) }),
    cores: fc.integer({ min: 1, max: 6 }),
    memoryMiB: fc.integer({ min: 1, max: 6144 }),
    apartKey: fc.constantFrom(null, 'a'),
    pinnedTo: rarely(name),
    disksOn: rarely(name),
  });
  const preference = fc.record({
    strategy: fc.constantFrom(...STRATEGIES),
    prefer: rarely(name),
    avoid: fc.array(name, { maxLength: 3 }),
  });
  const steps = fc.array(fc.tuple(order, fc.option(offer), wanted, preference), { maxLength: 150, size: 'max' });

  fc.assert(
    fc.property(steps, (script) => {
      const fleet = new Fleet();
      const rooms = new Map<string, Room>();
      for (const [index, offered, asked, wishes] of script) {
        const host = `h${index}`;
        if (offered) rooms.set(host, room({ name: host, order: index, ...offered }));
        else rooms.delete(host);
        fleet.set(host, rooms.get(host));
        expect(fleet.choose(demand(asked), wishes)).toBe(scan(rooms.values(), demand(asked), wishes));
      }
    }),
    { seed: 1, numRuns: 60 },
  );
});

test.each<[string, Preference['strategy'], (index: number) => Partial<Room>]>([
  ['all idle', 'spread', () => ({})],
  ['nearly all too full', 'pack', (index) => ({ freeCores: 1, freeMiB: 1 + (index % 1000) })],
  ['out of cores or of memory, by turns', 'pack', (index) => (index % 2 ? { freeCores: 0 } : { freeMiB: 0 })],
])('one placement looks at few of 4,000 hosts that are %s', (_load, strategy, loadOf) => {
  const looked = new Set<number>();
  const watched = (order: number, load: Partial<Room>) =>
    new Proxy(room({ name: `h${order}`, order, ...load }), {
      get: (target, key) => (looked.add(order), Reflect.get(target, key)),
    });
  const fleet = fleetOf([
    ...Array.from({ length: 4000 }, (_, index) => watched(index, loadOf(index))),
    watched(4000, {}),
  ]);
  const choose = () => fleet.choose(demand({ cores: 2 }), { ...SPREAD, strategy })!;
  choose();

  looked.clear();
  const { name, order } = choose();
  fleet.set(name, watched(order, { freeCores: 6 }));
  expect(looked.size).toBeLessThan(100);
});
