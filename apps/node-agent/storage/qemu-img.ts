import type { Progress } from '#libs/control';
import { isQcow2 } from '#libs/disk-image';
import type { Jail, PassFile } from '#libs/jail';
import { Failure, messageOf } from '#libs/runtime';
import { files } from '../system/files';
import { bytesMovedBy } from '../system/process';
import { diskInUse, tellsOfLock } from './locks';
import { reachesCeph } from './opening';
import { withProgress } from './progress';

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

/**
 * A guest has written what qemu-img reads, so it is confined like QEMU. It may take as long as the disk is large. Only
 * work that is safe to kill half done should be given a signal. It shows as progress on `subject`, and on the files that it
 * may write to.
 */
export async function qemuImg(
  jail: Jail,
  argsOf: (pass: PassFile) => readonly string[] | Promise<readonly string[]>,
  signal?: AbortSignal,
  subject?: string,
): Promise<string> {
  const jailed = jail.newCommand();
  const paths = subject === undefined ? [] : [subject];
  const args = await argsOf((path, access) => {
    // An image is read by many, and the work of one says nothing of the others.
    if (access !== 'read') paths.push(path);
    return jailed.file(path, access);
  });
  let pid: number | undefined;
  const look = (): Progress => ({ doing: 'working on a disk', doneBytes: bytesMovedBy(pid), totalBytes: null });
  try {
    const onSpawn = (spawned: number | undefined): void => void (pid = spawned);
    const options = { network: reachesCeph(args), timeoutMs: 0, signal, onSpawn };
    return await withProgress(paths, look, jailed.run('qemu-img', args, options));
  } catch (error) {
    const message = messageOf(error);
    if (tellsOfLock(message)) throw diskInUse();
    throw new Failure(message.replace(/'json:\{.*\}'/, 'the disk'));
  }
}

export const readHead = (path: string): Promise<Buffer> => files.readAt(path, 0, HEAD_BYTES);

type Layout = Readonly<{ virtualBytes: number; backingFile: string | null }>;

/** Reads the header, which takes neither a process nor a lock. Gives nothing for a file that is not qcow2. */
export async function layoutOf(path: string): Promise<Layout | undefined> {
  const head = await readHead(path);
  if (head.length < 32 || !isQcow2(head)) return undefined;
  const nameAt = Number(head.readBigUInt64BE(8));
  return {
    virtualBytes: Number(head.readBigUInt64BE(24)),
    backingFile: nameAt === 0 ? null : head.toString('utf8', nameAt, nameAt + head.readUInt32BE(16)),
  };
}

export async function virtualBytesOf(path: string): Promise<number> {
  const layout = await layoutOf(path);
  if (!layout) throw new Failure(`${path} is damaged: it is not a qcow2 file.`);
  return layout.virtualBytes;
}
