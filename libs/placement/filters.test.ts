import { describeMisfits, findMisfits, fits, occupy, type Room, summarizeVerdicts } from '.';
import { demand, room, type Wanted } from './room.testing';

test.each<[string, Partial<Room>, Wanted]>([
  ['not up (down)', { state: 'down' }, {}],
  ['not up (version-mismatch)', { state: 'version-mismatch' }, {}],
  ['cordoned', { cordoned: true }, {}],
  ['no sim driver', {}, { needs: { driver: 'sim' } }],
  ['architecture is arm64, not amd64', { arch: 'arm64' }, {}],
  ['does not take the role vm', { roles: ['db'] }, {}],
  ['does not take the role db', { roles: ['*', '~db'] }, { needs: { role: 'db' } }],
  ['lacks the label rack=a', { labels: { rack: 'b' } }, { needs: { labels: { rack: 'a' } } }],
  ['lacks the label constructor=a', {}, { needs: { labels: { constructor: 'a' } } }],
  ['lacks the feature fencing', { features: ['ssd'] }, { needs: { features: ['ssd', 'fencing'] } }],
  ['the instance is pinned to h2', {}, { pinnedTo: 'h2' }],
  ["the instance's local disks are on h2", {}, { disksOn: 'h2' }],
  ['holds an instance with the same apart key', { apartKeys: ['db'] }, { apartKey: 'db' }],
  ['too few cores (needs 3, has 2 free)', { freeCores: 2 }, { cores: 3 }],
  ['too few cores (needs 1, has 0 free)', { freeCores: -4 }, {}],
  ['too little memory (needs 1024 MiB, has 1023 MiB free)', { freeMiB: 1023 }, {}],
  ['holds 2000 instances, the most that one host may', { runs: 2000 }, {}],
])('a host that refuses says why: %s', (reason, offered, wanted) => {
  expect(describeMisfits(findMisfits(room(offered), demand(wanted)))).toBe(reason);
  expect(fits(room(offered), demand(wanted))).toBe(false);
});

test.each<[string, Partial<Room>, Wanted]>([
  ['has exactly enough room', { freeCores: 1, freeMiB: 1024, runs: 1999 }, {}],
  ['both names and excludes the role', { roles: ['*', '~vm', 'vm'] }, {}],
  ['excludes another role', { roles: ['*', '~db'] }, {}],
  ['has more labels than asked for', { labels: { rack: 'a', row: '1' } }, { needs: { labels: { rack: 'a' } } }],
  ['holds another apart key', { apartKeys: ['web'] }, { apartKey: 'db' }],
  ['is the one pinned to, and has the disks', {}, { pinnedTo: 'h1', disksOn: 'h1' }],
])('a host fits if it %s', (_rule, offered, wanted) => {
  expect(findMisfits(room(offered), demand(wanted))).toEqual([]);
  expect(fits(room(offered), demand(wanted))).toBe(true);
});

test('every obstacle is given at once', () => {
  const misfits = findMisfits(room({ cordoned: true, freeCores: 0, freeMiB: 0 }), demand());
  expect(misfits.map(({ code }) => code)).toEqual(['cordoned', 'cores-short', 'memory-short']);
});

test('occupying a host takes cores, memory, a run and the apart key', () => {
  expect(occupy(room(), demand({ cores: 2, apartKey: 'db' }))).toEqual(
    room({ freeCores: 6, freeMiB: 7168, runs: 1, apartKeys: ['db'] }),
  );
});

test('hosts that refuse for the same kinds of reason are summed up by one example', () => {
  const rooms = [{ freeCores: 0 }, { cordoned: true }, { freeCores: 1 }, { freeCores: 1 }];
  const verdicts = rooms.map((given, index) => ({
    host: `h${index + 1}`,
    misfits: findMisfits(room(given), demand({ cores: 2 })),
  }));
  expect(summarizeVerdicts(verdicts)).toBe(
    'h1 (and 2 more like it): too few cores (needs 2, has 0 free); h2: cordoned',
  );
});
