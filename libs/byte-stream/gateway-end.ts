import { once } from 'node:events';
import { connect } from 'node:tls';
import type { ZodType } from 'zod';
import { Failure, type Frame, identityOf, keyedTlsClient } from '#libs/runtime';
import { FRAME, StreamEnd, type StreamLost } from './stream-end';

const DIAL_MS = 5000;
const MAX_REFUSAL_BYTES = 2000;

/** The host could not do the work, and this is why. */
export class StreamRefused extends Failure {}

/** Its readable side ends only once the host's work has succeeded. `end` half-closes it, and `destroy` gives it up. */
export class GatewayEnd extends StreamEnd {
  private announced: unknown;
  private outcome: Readonly<{ result: unknown }> | undefined;

  /** What the host's work gave. It follows any bytes that the host sends, so read those. */
  async result<T>(schema: ZodType<T>): Promise<T> {
    await this.until(() => this.outcome !== undefined);
    return schema.parse(this.outcome?.result);
  }

  /** The newest, or the first once it comes. */
  async announcement<T>(schema: ZodType<T>): Promise<T> {
    await this.until(() => this.announced !== undefined || this.outcome !== undefined);
    return schema.parse(this.announced);
  }

  override _final(done: (error?: Error) => void): void {
    this.put(FRAME.end).then(() => done(), done);
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.socket.destroy();
    done(error);
  }

  /** A host that has finished needs no more. */
  protected override put(kind: number, bytes?: Buffer): Promise<void> {
    return super.put(kind, bytes).catch((error: unknown) => {
      if (!this.outcome) throw error;
    });
  }

  protected onFrame({ kind, bytes }: Frame): void {
    if (kind === FRAME.refusal) this.destroy(new StreamRefused(bytes.toString('utf8', 0, MAX_REFUSAL_BYTES)));
    if (kind === FRAME.announcement) this.announced = JSON.parse(String(bytes));
    if (kind === FRAME.result) {
      this.outcome = { result: JSON.parse(String(bytes)) };
      this.push(null);
      this.socket.destroy();
    }
    this.emit('news');
  }

  protected onDisconnect(error: StreamLost): void {
    if (!this.outcome) this.destroy(error);
  }

  private until(isSo: () => boolean): Promise<void> {
    return new Promise((resolve, reject) => {
      const look = (): void => {
        if (isSo()) resolve();
        else if (this.destroyed) reject(this.errored ?? new Failure('the stream was given up'));
        else return;
        this.off('news', look).off('close', look);
      };
      this.on('news', look).on('close', look);
      look();
    });
  }
}

/** `peer` is the host, as errors name it. */
export async function dialStream(
  { address, port, key }: Readonly<{ address: string; port: number; key: string }>,
  peer: string,
): Promise<GatewayEnd> {
  const socket = connect({ host: address, port, ...keyedTlsClient(key, identityOf(key)) });
  const late = setTimeout(() => socket.destroy(new Error(`no answer in ${DIAL_MS / 1000} s`)), DIAL_MS);
  await once(socket, 'secureConnect').finally(() => clearTimeout(late));
  return new GatewayEnd(socket.setNoDelay(), peer);
}
