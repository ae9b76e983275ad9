// Reads files from each kind of disk, and breaks transfers. Each read boots a guest.
import { spawn } from 'node:child_process';
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { ensureGuests } from '#apps/launcher/setup';
import { type GuestDisk, readGuestFile } from '#libs/guest-files';
import { emptyMachine, QEMU } from '#libs/jail';
import { callLine, parseAnswer } from '../../libs/guest-files/calls';
import { collect, MIB, run, runningGuests, served, Workshop } from '../../libs/guest-files/disks.testing';
import { findReader } from '../../libs/guest-files/launch';

const { signal } = new AbortController();
const workshop = new Workshop();
beforeAll(() => ensureGuests(() => undefined));
afterEach(() => expect(runningGuests()).toEqual([]));
afterAll(() => workshop.close());

/** Runs a script in the reader's guest, on disks that it may write to, and then cuts the power. */
async function crashAfter(images: readonly string[], script: string): Promise<void> {
  const { kernel, initrd } = await findReader();
  const args = [
    emptyMachine('emulated', { machine: 'q35', cpu: 'qemu64' }),
    ['-m', '512', '-no-reboot', '-kernel', kernel, '-initrd', initrd, '-append', 'panic=-1 no_timer_check'],
    ['-device', 'virtio-serial-pci', '-chardev', 'stdio,id=calls', '-device', 'virtserialport,chardev=calls,nr=1'],
    ['-device', 'virtserialport,nr=2'],
    images.flatMap((image, index) => ['-drive', `if=none,id=d${index},format=raw,file=${image}`]),
    images.flatMap((_, index) => ['-device', `virtio-blk-pci,drive=d${index}`]),
  ];
  const qemu = spawn(QEMU, args.flat(), { stdio: ['pipe', 'pipe', 'inherit'], timeout: 200_000 });
  const closed = once(qemu, 'close');
  try {
    const lines = createInterface(qemu.stdout)[Symbol.asyncIterator]();
    await lines.next();
    qemu.stdin.write(callLine(['sh', '-ec', script]));
    expect(parseAnswer(String((await lines.next()).value))).toEqual({ ok: true, output: expect.any(String) });
  } finally {
    qemu.kill('SIGKILL');
    await closed;
  }
}

async function read(images: readonly string[], path: string, partition?: string): Promise<Buffer> {
  const disks = images.map((image) => served(image));
  return collect((await readGuestFile({ disks, path, partition, signal })).chunks);
}

const text = async (...args: Parameters<typeof read>): Promise<string> => (await read(...args)).toString();

function formatted(sizeMiB: number, program: string, ...options: string[]): string {
  const image = workshop.blank(sizeMiB);
  run(program, ...options, image);
  return image;
}

describe('a file system', () => {
  const NAME = 'Ünï code.bin';
  const content = randomBytes(MIB + 7);
  const source = (): string => `${workshop.tree({ content })}/content`;
  const makers: Readonly<Record<string, () => string>> = {
    ext2: () => workshop.ext(8, { [NAME]: content }, '-t', 'ext2'),
    ext3: () => workshop.partitioned('mbr', [workshop.ext(16, { [NAME]: content }, '-t', 'ext3')]),
    btrfs: () => formatted(128, 'mkfs.btrfs', '-q', '--rootdir', workshop.tree({ [NAME]: content })),
    vfat() {
      const image = workshop.blank(16);
      run('mformat', '-i', image, '-T', '32768', '::');
      run('env', 'LC_ALL=C.UTF-8', 'mcopy', '-i', image, source(), `::${NAME}`);
      return image;
    },
    ntfs() {
      const image = formatted(16, 'mkntfs', '--quiet', '--fast', '--force');
      run('env', 'LC_ALL=C.UTF-8', '/usr/sbin/ntfscp', image, source(), NAME);
      return workshop.partitioned('gpt', [image]);
    },
  };

  test.each(Object.entries(makers))('of the type %s is read', async (_, make) => {
    expect((await read([make()], `/${NAME}`)).equals(content)).toBe(true);
  });
});

describe('after a crash', () => {
  let images: Record<'ext4' | 'xfs', string>;
  beforeAll(async () => {
    images = { ext4: workshop.ext(32, {}), xfs: formatted(320, 'mkfs.xfs', '-q') };
    await crashAfter(
      [images.ext4, images.xfs],
      `mkdir /a /b; mount -t ext4 /dev/vda /a; mount -t xfs /dev/vdb /b
       for folder in /a /b; do echo late | dd of=$folder/late conv=fsync; done`,
    );
  });

  test.each(['ext4', 'xfs'] as const)('what %s has only in its journal is read', async (type) => {
    if (type === 'ext4') expect(run('debugfs', '-R', 'ls', images.ext4)).not.toContain('late');
    expect(await text([images[type]], '/late')).toBe('late\n');
  });
});

describe('btrfs with its system in a subvolume', () => {
  let disk: string;
  beforeAll(async () => {
    const libraries = run('ldd', '/bin/btrfs').match(/\/\S+/g) ?? [];
    const files = ['/bin/btrfs', ...libraries].map((path) => [path.replace(/.*\//, ''), readFileSync(path)] as const);
    const image = formatted(128, 'mkfs.btrfs', '-q', '-L', 'system');
    await crashAfter(
      [image, workshop.ext(32, Object.fromEntries(files))],
      `mkdir /a /b; mount -t btrfs /dev/vda /a; mount -t ext4 /dev/vdb /b; chmod +x /b/btrfs; cd /a
       for name in @ @home; do LD_LIBRARY_PATH=/b /b/btrfs subvolume create $name; done
       mkdir @/etc @/home; echo 'LABEL=system /home btrfs subvol=@home 0 0' >@/etc/fstab
       sync; echo mine | dd of=@home/notes conv=fsync`,
    );
    disk = workshop.partitioned('gpt', [image]);
  });

  test('a path crosses into another subvolume', async () =>
    expect(await text([disk], '/home/notes', '1')).toBe('mine\n'));

  test('the tar of a folder has what is mounted inside it', async () => {
    const tar = workshop.path();
    writeFileSync(tar, await read([disk], '/'));
    expect(run('tar', '-xOf', tar, './home/notes')).toBe('mine\n');
  });
});

describe('LVM across two disks', () => {
  let disks: string[];
  beforeAll(async () => {
    disks = [
      workshop.partitioned('mbr', [workshop.ext(8, { config: 'boot' }), workshop.blank(64)]),
      workshop.blank(64),
    ];
    const fstab = '/dev/mapper/my--group-home /home ext4 defaults\n/dev/sda1 /boot ext4 defaults\n';
    const root = workshop.ext(8, { 'etc/fstab': fstab, home: null, boot: null, name: 'root' });
    await crashAfter(
      [...disks, root, workshop.ext(8, { name: 'home' }), workshop.ext(8, { name: 'thin' })],
      `modprobe -a dm_mod dm_thin_pool; lvm vgcreate my-group /dev/vda2 /dev/vdb
       lvm lvcreate -y -n root -L 8M my-group /dev/vda2; lvm lvcreate -y -n home -L 8M -i 2 my-group
       lvm lvcreate -y -n thin -V 8M -L 16M -T my-group/pool
       cd /dev/my-group; dd if=/dev/vdc of=root bs=1M; dd if=/dev/vdd of=home bs=1M; dd if=/dev/vde of=thin bs=1M
       sync; cd /; modprobe dm_snapshot; lvm lvcreate -y -s -n before -L 4M my-group/root /dev/vda2
       mount -t ext4 /dev/my-group/root /mnt; echo -n changed >/mnt/name; umount /mnt; lvm vgchange -an`,
    );
  });

  test.each([
    ['/home/name', undefined, 'home'],
    ['/boot/config', undefined, 'boot'],
    ['/name', undefined, 'changed'],
    ['/name', 'before', 'root'],
    ['/name', 'my-group/thin', 'thin'],
  ])('%s in the volume %s is read', async (path, volume, content) => {
    expect(await text(disks, path, volume)).toBe(content);
  });

  test('without the second disk, a volume that needs it is an error', async () => {
    await expect(text(disks.slice(0, 1), '/home/name')).rejects.toThrow('Cannot read volume my-group/home');
  });
});

describe('a transfer', () => {
  const content = randomBytes(48 * MIB);
  let image: string;
  beforeAll(() => void (image = workshop.ext(96, { 'folder/large': content })));

  const begin = (disk: GuestDisk, more: Partial<Parameters<typeof readGuestFile>[0]> = {}) =>
    readGuestFile({ disks: [disk], path: '/folder/large', signal, ...more });

  test('waits for its reader, for longer than the guest may stall', async () => {
    let servedBytes = 0;
    const disk = served(image, (_, length) => (servedBytes += length));
    const { chunks } = await begin(disk, { stallMs: 20_000 });
    const iterator = chunks[Symbol.asyncIterator]();
    const first: Buffer = (await iterator.next()).value;
    await sleep(22_000);
    expect(servedBytes).toBeGreaterThan(0);
    expect(servedBytes).toBeLessThan(content.length / 2);
    expect(Buffer.concat([first, await collect(chunks)]).equals(content)).toBe(true);
  });

  test('of more than 4 GiB is exact', async () => {
    const tree = workshop.tree({ huge: 'start' });
    run('truncate', '-s', '4100M', `${tree}/huge`);
    writeFileSync(`${tree}/huge`, 'end', { flag: 'a' });
    const disk = served(formatted(16, 'mke2fs', '-q', '-t', 'ext4', '-b', '4096', '-d', tree));
    const { bytes, chunks } = await begin(disk, { path: '/huge' });
    const hash = createHash('sha1');
    for await (const chunk of chunks) hash.update(chunk);
    expect([bytes, hash.digest('hex')]).toEqual([4100 * MIB + 3, run('sha1sum', `${tree}/huge`).slice(0, 40)]);
  }, 900_000);

  test.each(['/folder/large', '/folder'])('of %s rejects at a block that cannot be read', async (path) => {
    const sector = 8 * Number(run('debugfs', '-R', 'bmap /folder/large 5000', image));
    const rules = [{ event: 'none', iotype: 'read', errno: 5, sector }];
    const file = { driver: 'blkdebug', 'inject-error': rules, image: { driver: 'file', filename: image } };
    const { chunks } = await begin(workshop.servedByQemu(`json:${JSON.stringify({ driver: 'raw', file })}`, 'raw'), {
      path,
    });
    await expect(collect(chunks)).rejects.toThrow(/^Cannot read \/folder.*Input\/output error/);
  });

  test.each([
    ['SIGKILL', 'ended early: it was killed by SIGKILL'],
    ['SIGSTOP', 'made no progress for 20 s'],
  ])('rejects when QEMU gets %s', async (name, words) => {
    const { chunks } = await begin(served(image), { stallMs: 20_000 });
    await chunks[Symbol.asyncIterator]().next();
    process.kill(runningGuests()[0]!, name);
    await expect(collect(chunks)).rejects.toThrow(words);
  });

  test('rejects with the error of its disk', async () => {
    const [broken, error] = [new AbortController(), new Error('the store is gone')];
    const { chunks } = await begin(served(image, () => broken.signal.throwIfAborted()));
    broken.abort(error);
    await expect(collect(chunks)).rejects.toBe(error);
  });

  test('ends its guest when it is aborted, though nobody reads', async () => {
    const stopping = new AbortController();
    const { chunks } = await begin(served(image), { signal: stopping.signal });
    stopping.abort(new Error('cancelled'));
    while (runningGuests().length > 0) await sleep(20);
    await expect(collect(chunks)).rejects.toThrow('cancelled');
  });

  test('ends its guest when it is returned before it has begun', async () => {
    const { chunks } = await begin(served(image));
    expect(runningGuests()).toHaveLength(1);
    await chunks[Symbol.asyncIterator]().return?.();
    expect(runningGuests()).toEqual([]);
  });
});
