import { ApiProblem } from '../http/problems';

/** Far more than the sockets hold, so just a receiver that reads and never confirms gets here. */
const MAX_HELD_BYTES = 64 << 20;

/** A body that can be read again from any place that its receiver has yet to confirm. */
export class Unconfirmed {
  private readonly held: Buffer[] = [];
  /** Where in the body the first of them begins. */
  private start = 0;
  private end = 0;

  constructor(private readonly source: AsyncIterator<Buffer>) {}

  confirm(doneBytes: number): void {
    for (let first = this.held[0]; first && this.start < doneBytes; first = this.held[0]) {
      const dropped = Math.min(first.length, doneBytes - this.start);
      if (dropped === first.length) this.held.shift();
      else this.held[0] = first.subarray(dropped);
      this.start += dropped;
    }
  }

  /** The rest of the body. To leave early loses none of it. */
  async *from(doneBytes: number): AsyncGenerator<Buffer> {
    this.confirm(doneBytes);
    yield* [...this.held];
    for (let next = await this.source.next(); !next.done; next = await this.source.next()) {
      this.held.push(next.value);
      this.end += next.value.length;
      if (this.end - this.start > MAX_HELD_BYTES)
        throw new ApiProblem('unavailable', 'its host takes the file, but does not say that it has written it');
      yield next.value;
    }
  }
}
