import { createHash } from 'node:crypto';
import { type FileHandle, readFile } from 'node:fs/promises';

const SAMPLE_BYTES = 1 << 16;

/** Two programs get the same only if they are on one machine, have the same file open, and it has not been written to. */
export async function proofOfFile(file: FileHandle): Promise<string> {
  const { dev, ino, size, mtimeNs } = await file.stat({ bigint: true });
  const { buffer, bytesRead } = await file.read({ buffer: Buffer.alloc(SAMPLE_BYTES), position: 0 });
  const boot = await readFile('/proc/sys/kernel/random/boot_id', 'utf8');
  const hash = createHash('sha256').update([boot, dev, ino, size, mtimeNs].join(' '));
  return hash.update(buffer.subarray(0, bytesRead)).digest('hex');
}
