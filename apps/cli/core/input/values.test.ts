import { parseForward, parsePair, parseSizeMiB, UsageError } from '#libs/notation';
import { parseDisk, parseDuration, parseNic, parseHint, parseListen, parseRef } from './values';

test.each([
  ['512', 512],
  ['512M', 512],
  ['512mb', 512],
  ['2G', 2048],
  ['2GiB', 2048],
  ['2Gi', 2048],
  ['1.5g', 1536],
  ['1T', 1_048_576],
  ['2048K', 2],
])('the size %s is %d MiB', (text, sizeMiB) => expect(parseSizeMiB(text)).toBe(sizeMiB));

test.each(['', 'G', '0', '-1G', '1.5', '0.1G', '1e3', '1,5G', '512B', '9'.repeat(30)])('"%s" is not a size', (text) =>
  expect(() => parseSizeMiB(text)).toThrow(UsageError),
);

test('a forward reads as in Docker, with the host port first', () => {
  expect(['80', '8080:80', '53/UDP'].map(parseForward)).toEqual([
    { guestPort: 80, hostPort: null, protocol: 'tcp' },
    { guestPort: 80, hostPort: 8080, protocol: 'tcp' },
    { guestPort: 53, hostPort: null, protocol: 'udp' },
  ]);
  for (const text of ['0', '65536', '80/sctp', ':80', 'http']) expect(() => parseForward(text)).toThrow(UsageError);
});

test('an address to listen on stays on this machine unless it says otherwise', () => {
  expect(['0.0.0.0:80', '[::1]:0', ':7470', '7470'].map(parseListen)).toEqual([
    { host: '0.0.0.0', port: 80 },
    { host: '::1', port: 0 },
    { host: '127.0.0.1', port: 7470 },
    { host: '127.0.0.1', port: 7470 },
  ]);
  for (const text of ['localhost', '127.0.0.1', 'a:70000']) expect(() => parseListen(text)).toThrow(UsageError);
});

test('a time is in its flag’s unit unless it names another', () => {
  expect(['90', '0.5', '2m', '250ms'].map(parseDuration('s'))).toEqual([90_000, 500, 120_000, 250]);
  expect(parseDuration('ms')('90')).toBe(90);
  expect(['2d', '5 minutes'].map(parseDuration('ms'))).toEqual([172_800_000, 300_000]);
  for (const text of ['', '-1', 'soon', '2y']) expect(() => parseDuration('s')(text)).toThrow(UsageError);
});

test('a pair splits at its first equals sign', () => {
  expect(parsePair('url=a=b')).toEqual(['url', 'a=b']);
  expect(() => parsePair('=b')).toThrow(UsageError);
});

test('a hint is typed only when nothing is lost', () => {
  const values = ['true', '7', '007', '1.10', '', 'NaN'].map((text) => parseHint(`k=${text}`)[1]);
  expect(values).toEqual([true, 7, '007', '1.10', '', 'NaN']);
});

test.each(['', '.', '..'])('"%s" names nothing', (text) => expect(() => parseRef(text)).toThrow(UsageError));

test('a NIC is a network and what is fixed for it, and a disk is a name and a size', () => {
  expect(parseNic('lan,mac=52:54:00:00:00:01, address=10.1.0.5')).toEqual({
    network: 'lan',
    mac: '52:54:00:00:00:01',
    address: '10.1.0.5',
  });
  expect(parseNic('address=10.0.2.20')).toEqual({ address: '10.0.2.20' });
  for (const text of ['', 'lan,wan', 'lan,ip=10.1.0.5', 'lan,network=wan'])
    expect(() => parseNic(text)).toThrow('NETWORK');
  expect(parseDisk('data=2G')).toEqual({ name: 'data', sizeMiB: 2048 });
  expect(parseDisk('data=2G,image=seed')).toEqual({ name: 'data', sizeMiB: 2048, image: 'seed' });
  expect(parseDisk('data,image=seed')).toEqual({ name: 'data', image: 'seed' });
  expect(() => parseDisk('data=2G,pool=fast')).toThrow('image=IMAGE');
  expect(() => parseDisk('20G')).toThrow('--disk-size');
});
