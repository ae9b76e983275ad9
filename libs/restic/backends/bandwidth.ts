import { setTimeout as sleep } from 'node:timers/promises';

const [BYTES_PER_SECOND, BOOKED_UNTIL_NS] = [0, 1];
/** Time that went unused may be made up for this long, or timers that fire late would lower the rate. */
const SLACK_NS = 100_000_000n;
const PIECE_BYTES = 256 << 10;

/** One limit for reads and writes together. It lies in shared memory, so every thread that has `state` keeps to it. */
export class Bandwidth {
  constructor(readonly state: BigInt64Array = new BigInt64Array(new SharedArrayBuffer(16))) {}

  setLimit(maxMiBPerSecond: number | null): void {
    Atomics.store(this.state, BYTES_PER_SECOND, BigInt(Math.ceil((maxMiBPerSecond ?? 0) * 2 ** 20)));
  }

  /** Waits until these bytes have had their time. */
  async take(bytes: number, signal: AbortSignal): Promise<void> {
    const rate = Atomics.load(this.state, BYTES_PER_SECOND);
    while (rate > 0n) {
      const [now, booked] = [process.hrtime.bigint(), Atomics.load(this.state, BOOKED_UNTIL_NS)];
      const until = (booked > now - SLACK_NS ? booked : now - SLACK_NS) + (BigInt(bytes) * 1_000_000_000n) / rate;
      if (Atomics.compareExchange(this.state, BOOKED_UNTIL_NS, booked, until) !== booked) continue;
      if (until > now) await sleep(Number(until - now) / 1e6, undefined, { signal });
      return;
    }
  }

  /** Gives the buffer in parts, each when its time has come. */
  async *pace(bytes: Buffer, signal: AbortSignal): AsyncGenerator<Buffer> {
    const step = Atomics.load(this.state, BYTES_PER_SECOND) > 0n ? PIECE_BYTES : bytes.length;
    for (let at = 0; at < bytes.length; at += step) {
      const piece = bytes.subarray(at, at + step);
      await this.take(piece.length, signal);
      yield piece;
    }
  }
}
