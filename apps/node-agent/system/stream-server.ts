// Offers gateways streams, each with a key that is good for one connection.
import { type HostEnd, serveStream } from '#libs/byte-stream';
import type { OpenStreamAnswer } from '#libs/control';
import { identityOf, randomKey } from '#libs/runtime';
import type { KeyedPort } from './keyed-port';
import type { Admission } from './keyed-server';

export const MAX_STREAMS = { host: 512, instance: 64 } as const;

/** A gateway dials at once, or not at all. */
const OFFER_MS = 10_000;

export class StreamServer {
  /** By the identity of their keys. */
  private readonly offers = new Map<string, Admission>();
  /** Those that are offered or open. */
  private readonly streams = new Set<Readonly<{ run: string | undefined }>>();

  constructor(private readonly port: KeyedPort) {
    port.admit((identity) => this.offers.get(identity));
  }

  /** The work begins when the gateway has dialled. */
  async offer(
    run: string | undefined,
    work: (stream: HostEnd) => Promise<unknown>,
    near: readonly string[] = [],
  ): Promise<OpenStreamAnswer> {
    const place = await (near.length > 0 ? this.port.listenNear(near) : this.port.listen());
    const full = this.limitReached(run);
    if (full) return { full };
    const [key, held] = [randomKey(), { run }];
    const identity = identityOf(key);
    const release = (): boolean => this.streams.delete(held);
    const expiry = setTimeout(() => this.offers.delete(identity) && release(), OFFER_MS).unref();
    this.streams.add(held);
    this.offers.set(identity, {
      key,
      // The identity travels in the clear, so the offer is used up only by a client that has shown the key.
      serve: (socket) => {
        clearTimeout(expiry);
        if (this.offers.delete(identity)) void serveStream(socket, work).finally(release);
        else socket.destroy();
      },
    });
    return { stream: { ...place, key } };
  }

  private limitReached(run: string | undefined): string | undefined {
    if (this.streams.size >= MAX_STREAMS.host) return `a host takes ${MAX_STREAMS.host}`;
    const ofRun = [...this.streams].filter((stream) => run !== undefined && stream.run === run);
    return ofRun.length >= MAX_STREAMS.instance ? `an instance takes ${MAX_STREAMS.instance}` : undefined;
  }
}
