// Hands out what a host's orders offer, and nothing once they no longer do.
import type { TLSSocket } from 'node:tls';
import type { Offer } from '#libs/control';
import { framesOf, identityOf, logFailure, type Logger, messageOf, sendFrame } from '#libs/runtime';
import type { KeyedPort } from '../../system/keyed-port';
import type { Disks } from '../disks';
import { answer } from './answer';
import { FRAME, requestSchema, SILENCE_MS } from './wire';

export type OffersAt = Readonly<{ address: string; port: number }>;

type Held = { offer: Offer; readonly withdrawn: AbortController };

export class OfferServer {
  /** Where it listens, once it does. */
  at: OffersAt | undefined;
  /** By the identity of their keys. */
  private readonly offers = new Map<string, Held>();

  constructor(
    private readonly disks: Disks,
    private readonly port: KeyedPort,
    private readonly logger: Logger,
  ) {
    port.admit((identity) => {
      const held = this.offers.get(identity);
      return held && { key: held.offer.key, serve: (socket) => void this.serve(socket, held) };
    });
  }

  /** Never rejects. Says whether it has begun to listen. If it cannot, it tries again with the next orders. */
  async obey(offers: readonly Offer[]): Promise<boolean> {
    const wanted = new Map(offers.map((offer) => [identityOf(offer.key), offer]));
    for (const [identity, { withdrawn }] of this.offers) {
      if (wanted.has(identity)) continue;
      withdrawn.abort();
      this.offers.delete(identity);
    }
    for (const [identity, offer] of wanted) {
      const held = this.offers.get(identity);
      if (held) held.offer = offer;
      else this.offers.set(identity, { offer, withdrawn: new AbortController() });
    }
    return offers.length > 0 && this.begin();
  }

  /** Listens again where an earlier agent did. A host that reported no port would have the jobs that fetch from it withdrawn. */
  async resume(): Promise<void> {
    if (this.port.wasUsed) await this.begin();
  }

  private async begin(): Promise<boolean> {
    if (this.at) return false;
    this.at = await this.port.listen().catch(logFailure(this.logger, 'cannot listen for hosts that fetch disks'));
    return this.at !== undefined;
  }

  private async serve(socket: TLSSocket, held: Held): Promise<void> {
    const drop = (): void => void socket.destroy();
    socket.setTimeout(SILENCE_MS, drop);
    const { signal } = held.withdrawn;
    signal.addEventListener('abort', drop);
    try {
      const { value: frame } = await framesOf(socket).next();
      signal.throwIfAborted();
      const request = requestSchema.safeParse(JSON.parse(String(frame?.bytes))).data;
      if (request) await answer(this.disks, held.offer, request, socket, signal);
      else await sendFrame(socket, FRAME.refusal, 0, Buffer.from('That is not a request that this host knows.'));
    } catch (error) {
      await sendFrame(socket, FRAME.refusal, 0, Buffer.from(messageOf(error))).catch(drop);
    } finally {
      signal.removeEventListener('abort', drop);
      socket.end();
    }
  }
}
