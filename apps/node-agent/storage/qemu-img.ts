import type { Progress } from '#libs/control';
import { Failure, messageOf } from '#libs/runtime';
import { files } from '../system/files';
import type { Jail, Lend } from '../system/jail';
import { bytesMovedBy, showing } from './progress';

/** Room for a header and the name of a backing file, both of which lie in the first cluster. */
const HEAD_BYTES = 4096;

const qcow2At = (filename: string): object => ({ driver: 'qcow2', file: { driver: 'file', filename } });

/**
 * An overlay's header names its image where the host that made it keeps it, which means nothing on another host. So
 * whoever opens a disk says where the image is, or that there is none: work on sizes and snapshots never reads it.
 */
export const backingAt = (image: string | null): object | null =>
  image === null ? null : { ...qcow2At(image), backing: null };

/** A disk as an argument of qemu-img. */
export const diskArgument = (path: string, image: string | null = null): string =>
  `json:${JSON.stringify({ ...qcow2At(path), backing: backingAt(image) })}`;

/** QEMU locks the disks that it has open, which also shows a run on another host. */
export class DiskInUse extends Failure {}

/**
 * A guest has written what qemu-img reads, so it is confined like QEMU. It may take as long as the disk is large. Only
 * work that is safe to kill half done should be given a signal.
 */
export async function qemuImg(
  jail: Jail,
  argsOf: (lend: Lend) => readonly string[],
  signal?: AbortSignal,
): Promise<string> {
  const cell = jail.cell();
  const paths: string[] = [];
  const args = argsOf((path, access) => {
    // An image is read by many, and the work of one says nothing of the others.
    if (access !== 'read') paths.push(path);
    return cell.file(path, access);
  });
  let pid: number | undefined;
  const look = (): Progress => ({ doing: 'working on a disk', doneBytes: bytesMovedBy(pid), totalBytes: null });
  try {
    const onSpawn = (spawned: number | undefined): void => void (pid = spawned);
    return await showing(paths, look, cell.run('qemu-img', args, { timeoutMs: 0, signal, onSpawn }));
  } catch (error) {
    const message = messageOf(error);
    if (/Failed to get .* lock|Is another process using/.test(message)) {
      throw new DiskInUse('Its disk is in use by another process, which holds the lock on it.');
    }
    throw new Failure(message.replace(/'json:\{.*\}'/, 'the disk'));
  }
}

/** Runs a command whose last argument is a disk, without its image. */
export const onDisk = (jail: Jail, args: readonly string[], path: string): Promise<string> =>
  qemuImg(jail, (lend) => [...args, diskArgument(lend(path, 'write'))]);

/** A damaged disk is not in use. Of one that qemu-img never got to see, nothing is known. */
export const isInUse = (jail: Jail, path: string): Promise<boolean> =>
  onDisk(jail, ['info'], path).then(
    () => false,
    (error: unknown) => {
      if (messageOf(error).startsWith('qemu-img failed: jail: ')) throw error;
      return error instanceof DiskInUse;
    },
  );

export const readHead = (path: string): Promise<Buffer> => files.readAt(path, 0, HEAD_BYTES);

export type Layout = Readonly<{ virtualBytes: number; backingFile: string | null }>;

/** Reads the header, which takes neither a process nor a lock. Gives nothing for a file that is not qcow2. */
export async function layoutOf(path: string): Promise<Layout | undefined> {
  const head = await readHead(path);
  if (head.length < 32 || head.toString('latin1', 0, 4) !== 'QFI\xfb') return undefined;
  const nameAt = Number(head.readBigUInt64BE(8));
  return {
    virtualBytes: Number(head.readBigUInt64BE(24)),
    backingFile: nameAt === 0 ? null : head.toString('utf8', nameAt, nameAt + head.readUInt32BE(16)),
  };
}
