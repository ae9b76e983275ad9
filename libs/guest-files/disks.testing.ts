// Disks for the tests, made without mounting anything, and their NBD servers.
import { type ChildProcess, execFileSync, spawn } from 'node:child_process';
import {
  mkdirSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { open } from 'node:fs/promises';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { tiedToParent } from '#libs/jail';
import { serveDisk } from '#libs/nbd';
import { requireProgram } from '#libs/runtime';
import type { GuestDisk } from './launch';

export const MIB = 1 << 20;

/** By path. `null` is an empty folder. */
type Files = Readonly<Record<string, string | Buffer | Readonly<{ link: string }> | null>>;

export const run = (program: string, ...args: string[]): string =>
  execFileSync(requireProgram(program), args, { encoding: 'utf8', stdio: 'pipe' });

export async function collect(chunks: AsyncIterable<Buffer>): Promise<Buffer> {
  const all: Buffer[] = [];
  for await (const chunk of chunks) all.push(chunk);
  return Buffer.concat(all);
}

/** The QEMUs that this process has started and not yet reaped. */
export const runningGuests = (): number[] =>
  readFileSync(`/proc/self/task/${process.pid}/children`, 'utf8')
    .split(' ')
    .filter((pid) => pid !== '' && readFileSync(`/proc/${pid}/comm`, 'utf8').startsWith('qemu-system'))
    .map(Number);

/** Serves a raw image as a worker serves a backup. `onRead` may throw. */
export const served = (image: string, onRead?: (offset: number, length: number) => void): GuestDisk => ({
  name: 'root',
  async serve(socket) {
    const file = await open(image);
    await serveDisk(socket, {
      bytes: statSync(image).size,
      extentAt: (_, length) => ({ length, isZero: false }),
      async read(offset, length) {
        onRead?.(offset, length);
        return (await file.read(Buffer.alloc(length), 0, length, offset)).buffer;
      },
    }).finally(() => file.close());
  },
});

export class Workshop {
  private readonly folder = mkdtempSync(join(tmpdir(), 'drover-disks-'));
  private readonly servers: ChildProcess[] = [];
  private count = 0;

  path(): string {
    return join(this.folder, String(this.count++));
  }

  blank(sizeMiB: number): string {
    const image = this.path();
    writeFileSync(image, '');
    truncateSync(image, sizeMiB * MIB);
    return image;
  }

  tree(files: Files): string {
    const root = this.path();
    mkdirSync(root);
    for (const [name, content] of Object.entries(files)) {
      const path = join(root, name);
      mkdirSync(content === null ? path : dirname(path), { recursive: true });
      if (typeof content === 'string' || Buffer.isBuffer(content)) writeFileSync(path, content);
      else if (content) symlinkSync(content.link, path);
    }
    return root;
  }

  ext(sizeMiB: number, files: Files, ...options: string[]): string {
    const image = this.blank(sizeMiB);
    run(
      'mke2fs',
      '-q',
      '-b',
      '4096',
      ...(options.includes('-t') ? [] : ['-t', 'ext4']),
      ...options,
      '-d',
      this.tree(files),
      image,
    );
    return image;
  }

  /** A disk with a partition for each image, which is named part-1, part-2 and so on. */
  partitioned(table: 'gpt' | 'mbr', images: readonly string[]): string {
    const sizes = images.map((image) => statSync(image).size / MIB);
    const disk = this.blank(sizes.reduce((sum, size) => sum + size, 2));
    const options: string[] = [];
    let start = 1;
    images.forEach((image, index) => {
      run('dd', `if=${image}`, `of=${disk}`, 'bs=1M', `seek=${start}`, 'conv=sparse,notrunc');
      options.push(`--new=${index + 1}:${start}M:+${sizes[index]}M`, `--change-name=${index + 1}:part-${index + 1}`);
      start += sizes[index]!;
    });
    run('sgdisk', ...options, disk);
    if (table === 'mbr') run('sgdisk', `--gpttombr=${images.map((_, index) => index + 1).join(':')}`, disk);
    return disk;
  }

  /** `image` is a file's name as QEMU takes it. */
  servedByQemu(image: string, format: string): GuestDisk {
    const path = this.path();
    const words = ['--read-only', '--persistent', '--shared=4', '-f', format, '-k', path, image];
    const { program, args } = tiedToParent({ program: requireProgram('qemu-nbd'), args: words });
    this.servers.push(spawn(program, args, { stdio: 'ignore' }));
    run('timeout', '30', 'sh', '-c', 'until grep -q "00010000 .* $0$" /proc/net/unix; do sleep 0.02; done', path);
    return {
      name: 'root',
      async serve(socket) {
        await pipeline(socket, connect(path), socket).catch(() => undefined);
      },
    };
  }

  close(): void {
    for (const server of this.servers) server.kill('SIGKILL');
    rmSync(this.folder, { recursive: true, force: true });
  }
}
