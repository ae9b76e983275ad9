import { entryIn, powerShell } from './file-system';

test.each([
  ['-rwxr-x---    1 7        8             3 Jan  4 16:00 /a', { kind: 'file', mode: 0o750, owner: '7:8' }],
  ['-rwsr-Sr--. 1 0 0 3 Jan  4 16:00 /selinux', { kind: 'file', mode: 0o744, owner: '0:0' }],
  ['drwxrwxrwt+ 12 0 0 4096 Jan  4 16:00 /tmp', { kind: 'folder', mode: 0o777, owner: '0:0' }],
  ['crw-rw-rw- 1 0 0 1, 3 Jan  4 16:00 /dev/null', { kind: 'other', mode: 0o666, owner: '0:0' }],
  ['', undefined],
])('the listing %p is read', (listing, entry) => expect(entryIn(listing)).toEqual(entry));

test('a path reaches PowerShell as data', () => {
  const path = "C:\\it's $(é) ’;.txt";
  const decoded = (text = ''): string => Buffer.from(text, 'base64').toString('utf16le');
  const script = decoded(powerShell('Use $0', [path]).at(-1));
  expect(script).toMatch(/^[ -~]+$/);
  expect(decoded(/^\$0 = .*?'([\w+/=]+)'/.exec(script)?.[1])).toBe(path);
});
