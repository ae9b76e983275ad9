import { Failure } from '#libs/runtime';

/** The other end does not keep to the protocol. */
export class RfbError extends Failure {}

export class EndOfInput extends Failure {}

/** RFB has no frames, so a message may lie across any number of pieces. */
export class ByteReader {
  private readonly pieces: AsyncIterator<Buffer, unknown>;
  private rest: Buffer = Buffer.alloc(0);

  constructor(source: AsyncIterable<Buffer>) {
    this.pieces = source[Symbol.asyncIterator]();
  }

  async read(length: number): Promise<Buffer> {
    const parts = [this.rest];
    for (let held = this.rest.length; held < length;) {
      const next = await this.pieces.next();
      if (next.done) throw new EndOfInput('the connection has closed');
      parts.push(next.value);
      held += next.value.length;
    }
    const all = parts.length > 1 ? Buffer.concat(parts) : this.rest;
    this.rest = all.subarray(length);
    return all.subarray(0, length);
  }

  async byte(): Promise<number> {
    return (await this.read(1)).readUInt8();
  }
}
