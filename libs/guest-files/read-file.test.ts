import { randomBytes } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { ensureGuests } from '#apps/launcher/setup';
import { expectConfined } from '../jail/jail.testing';
import { toBytes } from './calls';
import { collect, MIB, run, runningGuests, served, Workshop } from './disks.testing';
import { Guest } from './guest';
import type { GuestDisk } from './launch';
import { readGuestFile } from './read-file';
import { NoSuchFile, search } from './search';

const ODD_NAME = `-a 'b' "c" $(reboot) \`d\` \\n *\n\tЁā€😀\n`;
const LARGE = randomBytes(3 * MIB + 1);
const { signal } = new AbortController();

const workshop = new Workshop();
let tiny: string;
let disk: GuestDisk;

beforeAll(async () => {
  tiny = (await ensureGuests(() => undefined))[0]!;
  const root = workshop.ext(16, {
    'etc/fstab': 'LABEL=the\\040boot /boot ext4 defaults 0 2\nUUID=1234 /home xfs defaults\n/srv /var/www none bind\n',
    'etc/hostname': 'root',
    empty: '',
    one: '1',
    'boot/config': 'hidden by the mount',
    'home/stale': 'hidden by the mount',
    'var/www': null,
    [`srv/${ODD_NAME}`]: 'odd',
    'srv/large': LARGE,
    'srv/absolute': { link: '/etc/hostname' },
    'srv/climbing': { link: '../../../../etc/hostname' },
    'srv/to-boot': { link: '/boot' },
    'srv/to-reader': { link: '/init' },
    'srv/circle': { link: 'circle' },
  });
  const boot = workshop.ext(8, { config: 'boot' }, '-L', 'the boot');
  const data = workshop.ext(32, { 'srv/absolute': 'data', only: 'data' });
  const luks = workshop.blank(8);
  writeFileSync(luks, Buffer.from('LUKS\xba\xbe\x00\x01', 'latin1'), { flag: 'r+' });
  disk = served(workshop.partitioned('gpt', [data, boot, root, luks]));
});
afterAll(() => workshop.close());

describe('in one guest', () => {
  const guest = new Guest(signal);
  beforeAll(() => guest.start([disk]));
  afterAll(() => guest.stop());

  async function read(path: string, partition?: string): Promise<string> {
    await guest.call('sh', '-c', 'grep -o " /mnt/[^ ]*" /proc/mounts | tac | xargs umount');
    const query = { disk: 'root', path: toBytes(path), partition };
    const { tree, found } = await search((...words) => guest.call(...words), query);
    return (await collect(guest.receive(['send', `if=${tree.placeOf(found.names)}`], path))).toString();
  }

  test('QEMU is confined', () => expectConfined(runningGuests()[0]!));

  test.each([
    ['a name is data', `/srv/${ODD_NAME}`, 'odd'],
    ['the root comes before a larger file system, and a link starts from it', '/srv/absolute', 'root'],
    ['a link cannot climb out of the root', 'srv/climbing', 'root'],
    ['a path crosses what fstab mounts', '/var/www/to-boot/config', 'boot'],
    ['a file may be empty', '/empty', ''],
    ['a file may have one byte', '/one', '1'],
    ['the other file systems are searched too', '/only', 'data'],
  ])('%s', async (_, path, content) => expect(await read(path)).toBe(content));

  test('a partition that is picked is read by itself', async () => {
    expect(await read('/boot/config', '3')).toBe('hidden by the mount');
  });

  test.each([
    [
      '/srv/to-reader',
      undefined,
      'There is no /srv/to-reader on the disk root. Looked in partition 3 (ext4), partition 1 (ext4), ' +
        'partition 2 (ext4). Could not read partition 4 (LUKS), as it is encrypted.',
    ],
    ['/home/stale', undefined, '/home is on UUID=1234, which is not here'],
    ['/srv/circle', '3', 'go round in a circle'],
    ['/only', '9', 'no partition or volume 9. It has: partition 1 (ext4), '],
  ])('%s in partition %s is not found, and the error says why', async (path, partition, words) => {
    const error = await read(path, partition).catch((thrown: unknown) => thrown);
    expect(error).toBeInstanceOf(NoSuchFile);
    expect(error).toHaveProperty('message', expect.stringContaining(words));
  });

  test('a guest that says too much is ended', async () => {
    await expect(guest.call('sh', '-c', 'head -c 500000 /dev/zero >&3')).rejects.toThrow('said too much');
    await guest.stop();
    expect(runningGuests()).toEqual([]);
  });
});

test('a folder comes as a tar, and then the guest is gone', async () => {
  const { chunks, ...file } = await readGuestFile({ disks: [disk], path: '/srv/', signal });
  expect(file).toEqual({ bytes: null, isFolder: true });
  const [tar, unpacked] = [workshop.path(), workshop.tree({})];
  writeFileSync(tar, await collect(chunks));
  expect(runningGuests()).toEqual([]);
  run('tar', '-xf', tar, '-C', unpacked);
  expect(readFileSync(`${unpacked}/srv/large`).equals(LARGE)).toBe(true);
  expect(readFileSync(`${unpacked}/srv/${ODD_NAME}`, 'utf8')).toBe('odd');
});

test('a file of tiny is read', async () => {
  const disks = [workshop.servedByQemu(tiny, 'qcow2')];
  const { chunks, ...file } = await readGuestFile({ disks, path: '/etc/passwd', signal });
  const expected = readFileSync('guest/root/etc/passwd');
  expect(file).toEqual({ bytes: expected.length, isFolder: false });
  expect(await collect(chunks)).toEqual(expected);
});

test('the error of a disk is the error of the read', async () => {
  const error = new Error('the store is gone');
  const disks = [{ name: 'root', serve: () => Promise.reject(error) }];
  await expect(readGuestFile({ disks, path: '/x', signal })).rejects.toBe(error);
});

test('a disk that never answers is given up', async () => {
  const disks = [{ name: 'root', serve: () => new Promise<void>(() => undefined) }];
  await expect(readGuestFile({ disks, path: '/x', signal, stallMs: 200 })).rejects.toThrow('no progress for 0.2 s');
});

test.each(['', 'a\0b', 'x'.repeat(4096)])('a path that no file can have is refused', async (path) => {
  await expect(readGuestFile({ disks: [disk], path, signal })).rejects.toThrow('A path must have 1 to 4095 bytes');
});
