// The body of an upload, as pieces of its file. They lie in memory that can be written past the host's cache. Two
// buffers take turns, so a piece must have been stored by the time that the next but one is asked for.
import { crc32 } from 'node:zlib';
import { Failure } from '#libs/runtime';
import { alignedBuffer } from '#libs/slot/direct';
import { HEAD_BYTES, headOf, MAX_FRAME_BYTES, type Piece, readHead, withoutZeros } from '#libs/upload';
import { isBlank } from '#libs/upload/node';

const PLAIN_PIECE_BYTES = 1 << 20;

function buffersInTurn(): (length: number) => Buffer {
  const both = alignedBuffer(2 * MAX_FRAME_BYTES);
  let start = 0;
  return (length) => {
    start = MAX_FRAME_BYTES - start;
    return both.subarray(start, start + length);
  };
}

/** Gives a function that fills a buffer, and falls short only at the end. */
function readerOf(chunks: AsyncIterable<Buffer>): (bytes: Buffer) => Promise<Buffer> {
  const iterator = chunks[Symbol.asyncIterator]();
  let left: Buffer = Buffer.alloc(0);
  return async (bytes) => {
    let filled = 0;
    while (filled < bytes.length) {
      if (left.length === 0) {
        const next = await iterator.next();
        if (next.done) break;
        left = next.value;
      }
      const copied = left.copy(bytes, filled);
      filled += copied;
      left = left.subarray(copied);
    }
    return bytes.subarray(0, filled);
  };
}

export async function* plainPieces(chunks: AsyncIterable<Buffer>, from: number): AsyncGenerator<Piece> {
  const [read, nextBuffer] = [readerOf(chunks), buffersInTurn()];
  for (let offset = from; ;) {
    const data = await read(nextBuffer(PLAIN_PIECE_BYTES));
    if (data.length === 0) return;
    yield* withoutZeros({ offset, data }, isBlank);
    offset += data.length;
  }
}

/** No frame is passed on unless its checksum is right. */
export async function* framedPieces(chunks: AsyncIterable<Buffer>, from: number): AsyncGenerator<Piece> {
  const [read, nextBuffer] = [readerOf(chunks), buffersInTurn()];
  for (let reached = from; ;) {
    const head = await read(Buffer.alloc(HEAD_BYTES));
    if (head.length === 0) return;
    const damaged = (): Failure => new Failure(`the frame that follows byte ${reached} is damaged, or is cut short`);
    if (head.length < HEAD_BYTES) throw damaged();
    const { offset, length } = readHead(head);
    if (length > MAX_FRAME_BYTES || offset < reached || !Number.isSafeInteger(offset)) throw damaged();
    const piece = { offset, data: await read(nextBuffer(length)) };
    if (!head.equals(headOf(piece, crc32))) throw damaged();
    yield piece;
    reached = offset + length;
  }
}
