// How a disk is described to QEMU and to qemu-img.
import { hash } from 'node:crypto';
import { basename } from 'node:path';
import type { PassFile } from '#libs/jail';

/** Says under which name a program is to open a file, whether it is yet to start or is running. */
export type Pass = (...file: Parameters<PassFile>) => string | Promise<string>;

export type Opening = Readonly<{
  /** For `-object` or `object-add`, ahead of the disk. A secret is one. */
  objects: readonly Readonly<{ 'qom-type': string; id: string } & Record<string, unknown>>[];
  /** For `-blockdev` or `blockdev-add`. */
  blockdev: Readonly<{ driver: string } & Record<string, unknown>>;
}>;

/**
 * How QEMU is to write a file. On shared storage, the host's cache would accept a write that the server refuses later,
 * when it can no longer be tried again. And a thread that is killed lets go of the file and its lock, and leaves its
 * write queued with nothing to stop it. The kernel's own requests hold the file until they end, so NFS finds that lock
 * lost, and drops them.
 */
export const writingOf = (isShared: boolean): object => (isShared ? { cache: { direct: true }, aio: 'native' } : {});

/** The node below a disk's, by which a running guest says which file that disk is. A name holds 31 characters. */
export const fileNodeOf = (node: string, path: string): string =>
  `${node}-${hash('sha256', basename(path)).slice(0, 20)}`;

export const qemuArgumentsOf = ({ objects, blockdev }: Opening): string[] => [
  ...objects.flatMap((object) => ['-object', JSON.stringify(object)]),
  ...['-blockdev', JSON.stringify(blockdev)],
];

/** Whether any of qemu-img's arguments is a disk in Ceph. Within a name, JSON would have escaped the quotes. */
export const reachesCeph = (args: readonly string[]): boolean =>
  args.some((arg) => arg.startsWith('json:') && arg.includes('"driver":"rbd"'));

/** The last of them stands for a file's name. */
export const imgArgumentsOf = ({ objects, blockdev }: Opening): string[] => [
  ...objects.flatMap((object) => ['--object', JSON.stringify(object)]),
  `json:${JSON.stringify(blockdev)}`,
];
