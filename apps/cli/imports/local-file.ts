// A file that is being imported, as it was when the command began.
import { hash } from 'node:crypto';
import type { BigIntStats } from 'node:fs';
import { type FileHandle, open, realpath, stat } from 'node:fs/promises';
import { Failure } from '#libs/runtime';
import { cannotRead } from '../core/input';

/** `name` is what the cluster calls it, and `path` has no links in it. */
export type LocalFile = Readonly<{ name: string; path: string; sizeBytes: number; stats: BigIntStats }>;

export async function localFile(given: string, name: string): Promise<LocalFile> {
  const refuse = (error: unknown): never => {
    throw cannotRead(given, error);
  };
  const path = await realpath(given).catch(refuse);
  const stats = await stat(path, { bigint: true }).catch(refuse);
  if (stats.isBlockDevice()) refuse(new Error('it is a device. Copy it to a file first, with `qemu-img convert`'));
  if (!stats.isFile()) refuse(new Error(stats.isDirectory() ? 'it is a folder' : 'it is not a plain file'));
  if (stats.size === 0n) refuse(new Error('it is empty'));
  await (await open(path).catch(refuse)).close();
  return { name, path, sizeBytes: Number(stats.size), stats };
}

export async function reading<T>({ path }: LocalFile, work: (file: FileHandle) => Promise<T>): Promise<T> {
  const file = await open(path);
  return work(file).finally(() => file.close());
}

/** The start of a qcow2, VHDX, VHD, sparse VMDK or VDI file, or a boot sector. */
const BARE_DISK = /^(QFI\xfb|vhdxfile|conectix|KDMV|<<< .{62}\xda\xbe|.{510}\x55\xaa)/s;

/** Whether it is plainly a disk, and so no description, archive or export. */
export async function isBareDisk(file: LocalFile): Promise<boolean> {
  const { buffer } = await reading(file, (handle) => handle.read({ buffer: Buffer.alloc(512), position: 0 }));
  return BARE_DISK.test(buffer.toString('latin1'));
}

/** Nothing can write to a file and leave its ctime as it was. */
export const fingerprintOf = (files: readonly LocalFile[]): string =>
  hash('sha256', files.map(({ stats: { ino, size, mtimeNs, ctimeNs } }) => [ino, size, mtimeNs, ctimeNs]).join(' '));

export class FileChanged extends Failure {}

export async function requireUnchanged({ name, path, stats }: LocalFile): Promise<void> {
  const { ino, size, mtimeNs } = await stat(path, { bigint: true });
  if (ino !== stats.ino || size !== stats.size || mtimeNs !== stats.mtimeNs)
    throw new FileChanged(`${name} was changed while it was sent. Stop whatever writes to it, and import it again.`);
}
