import { open } from 'node:fs/promises';
import { ApiProblem } from './http/problems';

const HEADER_BYTES = 104;
const MAGIC = 0x514649fb;
const EXTERNAL_DATA_FILE = 0x04n;

/** A qcow2 image can name another file to read from, which would be a file of the host that boots it. */
function faultOf(header: Buffer): string | undefined {
  if (header.length < HEADER_BYTES || header.readUInt32BE(0) !== MAGIC) return 'is not a qcow2 image';
  const hasBackingFile = header.readBigUInt64BE(8) !== 0n;
  const hasDataFile = header.readUInt32BE(4) >= 3 && (header.readBigUInt64BE(72) & EXTERNAL_DATA_FILE) !== 0n;
  return hasBackingFile || hasDataFile ? 'depends on another file; flatten it with `qemu-img convert`' : undefined;
}

export async function inspectQcow2(path: string): Promise<void> {
  const file = await open(path);
  const { buffer, bytesRead } = await file.read(Buffer.alloc(HEADER_BYTES)).finally(() => file.close());
  const fault = faultOf(buffer.subarray(0, bytesRead));
  if (fault) throw new ApiProblem('invalid', `body: ${fault}`, 'body');
}
