// Tells an export of drover, which the gateway takes in, from another platform's files.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { stat } from 'node:fs/promises';
import { constants, gunzipSync, inflateRawSync } from 'node:zlib';
import { BadImage, isZip, listZip, packerOf, readStart } from '#libs/disk-image';
import { Failure, requireProgram } from '#libs/runtime';

/** An export's first disk begins within this much of its tar, however that was packed again. */
const HEAD_BYTES = 2 << 20;
const BLOCK_BYTES = 512;

const OWN_DISK = /(^|\/)(disks\/[\w-]{1,64}|uefi-variables)\.qcow2$/;
const TAR_NAME = /\.(tar|tgz|txz)(\.\w+)?$/i;

/** No more than a thousand times this is unpacked at once. */
const DEFLATED_BYTES = 128 << 10;
const PARTLY = { finishFlush: constants.Z_SYNC_FLUSH };

async function unpackedStart(head: Buffer): Promise<Buffer> {
  const packer = packerOf(head);
  if (!packer) return head;
  if (packer === 'gzip') return gunzipSync(head.subarray(0, DEFLATED_BYTES), PARTLY);
  const child = spawn(requireProgram(packer), ['-dc'], { stdio: ['pipe', 'pipe', 'ignore'] });
  const closed = once(child, 'close');
  child.stdin.on('error', () => undefined).end(head);
  let start = Buffer.alloc(0);
  for await (const chunk of child.stdout as AsyncIterable<Buffer>)
    if ((start = Buffer.concat([start, chunk])).length >= HEAD_BYTES) break;
  child.kill();
  await closed;
  return start;
}

function namesOwnDisk(tar: Buffer): boolean {
  for (let at = 0; at + BLOCK_BYTES <= Math.min(tar.length, HEAD_BYTES); at += BLOCK_BYTES) {
    const isHeader = tar.toString('latin1', at + 257, at + 262) === 'ustar';
    if (isHeader && OWN_DISK.test(tar.toString('latin1', at, at + 100).replace(/\0[^]*/, ''))) return true;
  }
  return false;
}

async function holdsOwnDisk(path: string, sizeBytes: number): Promise<boolean> {
  const file = { path, offset: 0, sizeBytes };
  const head = await readStart(file, HEAD_BYTES);
  if (!isZip(head)) return namesOwnDisk(await unpackedStart(head));
  const entries = await listZip(file);
  const tar = entries.find(({ name }) => TAR_NAME.test(name) && !name.startsWith('__MACOSX/'));
  if (!tar) return entries.some(({ name }) => OWN_DISK.test(name));
  const packed = await readStart(tar.packed, tar.method === 0 ? HEAD_BYTES : DEFLATED_BYTES);
  return namesOwnDisk(await unpackedStart(tar.method === 0 ? packed : inflateRawSync(packed, PARTLY)));
}

/** Nothing else can come from a pipe. What is wrong with a file that is damaged is for its host to say. */
export async function isExport(path: string): Promise<boolean> {
  const found = path === '-' ? undefined : await stat(path).catch(() => undefined);
  if (path === '-' || found?.isFIFO() || found?.isSocket()) return true;
  if (!found?.isFile()) return false;
  return holdsOwnDisk(path, found.size).catch((error: unknown) => {
    // Without the program that unpacks it, an export would be taken for a tar of plain disks.
    if (error instanceof Failure && !(error instanceof BadImage) && TAR_NAME.test(path)) throw error;
    return false;
  });
}
