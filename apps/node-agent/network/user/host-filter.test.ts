// What the rules say. That they are obeyed is tested with a guest, by test/networks/host-reach.test.ts.
import { readHostAccess } from '#libs/domain';
import { hostFilterRules } from './host-filter';

const rulesFor = (...entries: string[]): string[] => hostFilterRules(entries.map((entry) => readHostAccess(entry)!));

const LINK_LOCAL = ['deny 169.254.0.0/16 0', 'deny fe80::/10 0'];
const THE_REST = ['deny host 0', 'allow anywhere 0'];

test('link-local addresses and the host are closed, but for its resolver', () => {
  expect(rulesFor()).toEqual(['allow resolver 53', ...LINK_LOCAL, ...THE_REST]);
});

test('a link-local address is opened only by an entry that lies within link-local', () => {
  expect(rulesFor('0.0.0.0/0', '::/0', '169.254.0.0/15', '169.254.7.7:123', '[FE80::7]:123').slice(1)).toEqual([
    ...['allow 169.254.7.7/32 123', 'allow fe80::7/128 123'],
    ...LINK_LOCAL,
    ...['allow 0.0.0.0/0 0', 'allow ::/0 0', 'allow 169.254.0.0/15 0'],
    ...THE_REST,
  ]);
});

test('loopback may be listed as guests know it', () => {
  expect(rulesFor('10.0.2.2:80', 'fec0::2')).toEqual(rulesFor('127.0.0.1:80', '::1'));
});

test.each(['', 'localhost', '127.0.0.1:0', '127.0.0.1:65536', '10.0.0.0/33', '::/129', 'fe80::1%eth0', '::1 0\nallow'])(
  '%j is no entry',
  (entry) => expect(readHostAccess(entry)).toBeUndefined(),
);
