// File access that bypasses this machine's caches, so that a read shows what the storage server has at that moment.
import { constants } from 'node:fs';
import { type FileHandle, open } from 'node:fs/promises';

export const BLOCK_BYTES = 4096;

declare const WebAssembly: { Memory: new (size: { initial: number; maximum: number }) => { buffer: ArrayBuffer } };

const WASM_PAGE_BYTES = 1 << 16;

/** Direct I/O needs memory that starts on a page, and of what Node can allocate only a WebAssembly memory does. */
export function alignedBuffer(leastBytes: number): Buffer {
  const pages = Math.ceil(leastBytes / WASM_PAGE_BYTES);
  return Buffer.from(new WebAssembly.Memory({ initial: pages, maximum: pages }).buffer);
}

/** Each such memory reserves gigabytes of addresses, and a monitor may have the slots of thousands of hosts to read. */
const MAX_BLOCKS = 64;

const spare: Buffer[] = [];
const waiting: ((block: Buffer) => void)[] = [];
let made = 0;

function takeBlock(): Buffer | Promise<Buffer> {
  const block = spare.pop();
  if (block) return block;
  if (made === MAX_BLOCKS) return new Promise((resolve) => waiting.push(resolve));
  made += 1;
  return alignedBuffer(WASM_PAGE_BYTES);
}

async function withBlock<T>(
  path: string,
  flags: number,
  use: (file: FileHandle, block: Buffer) => Promise<T>,
): Promise<T> {
  const block = await takeBlock();
  try {
    const file = await open(path, flags | constants.O_DIRECT, 0o660);
    return await use(file, block).finally(() => file.close());
  } finally {
    const next = waiting.shift();
    if (next) next(block);
    else spare.push(block);
  }
}

/** `head` is the text that the file starts with. `bytes` counts what was read, as a size from `stat` may be cached. */
export type DirectRead = Readonly<{ head: string; bytes: number; inode: string }>;

export const readDirect = (path: string): Promise<DirectRead> =>
  withBlock(path, constants.O_RDONLY, async (file, block) => {
    const readFrom = async (position: number): Promise<number> =>
      (await file.read(block, 0, block.length, position)).bytesRead;
    let bytes = await readFrom(0);
    const head = block.toString('utf8', 0, Math.min(bytes, BLOCK_BYTES)).replace(/[\0\s]+$/, '');
    for (let last = bytes; last === block.length; bytes += last) last = await readFrom(bytes);
    return { head, bytes, inode: String((await file.stat({ bigint: true })).ino) };
  });

/** Writes the opening block in place, and leaves the rest. It needs no new space once the file is there. */
export const writeHead = (path: string, head: (inode: string) => string): Promise<void> =>
  withBlock(path, constants.O_WRONLY | constants.O_CREAT | constants.O_DSYNC, async (file, block) => {
    const { ino } = await file.stat({ bigint: true });
    block.fill(' ', 0, BLOCK_BYTES).write(head(String(ino)));
    await file.write(block, 0, BLOCK_BYTES, 0);
  });

/** Opens a file for writing, and makes it if need be. It changes none that is there. */
export async function touch(path: string): Promise<void> {
  await (await open(path, constants.O_WRONLY | constants.O_CREAT, 0o660)).close();
}
