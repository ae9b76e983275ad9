// Hands out what a host's orders offer, and nothing once they no longer do.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { TLSSocket } from 'node:tls';
import { z } from 'zod';
import { type Offer, portSchema } from '#libs/control';
import { logFailure, type Logger, messageOf, readJsonFile, writeJsonFile } from '#libs/runtime';
import type { Disks } from '../disks';
import { answer } from './answer';
import { type KeyedServer, listenWithKeys } from './keyed-server';
import { FRAME, framesOf, identityOf, requestSchema, send, SILENCE_MS } from './wire';

export type OffersAt = Readonly<{ address: string; port: number }>;

type Held = { offer: Offer; readonly withdrawn: AbortController };

const recordSchema = z.object({ port: portSchema });

export class OfferServer {
  /** Where it listens, once it does. */
  at: OffersAt | undefined;
  /** By the identity of their keys. */
  private readonly offers = new Map<string, Held>();
  private listening: Promise<KeyedServer | undefined> | undefined;

  constructor(
    private readonly disks: Disks,
    private readonly options: Readonly<{ dir: string; address: string; logger: Logger }>,
  ) {}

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
    if (existsSync(this.record)) await this.begin();
  }

  private get record(): string {
    return join(this.options.dir, 'offers.json');
  }

  private async begin(): Promise<boolean> {
    if (this.listening) return false;
    this.listening = this.listen().catch((error: unknown) => {
      this.options.logger.warn({ cause: messageOf(error) }, 'cannot listen for hosts that fetch disks');
      return undefined;
    });
    if (await this.listening) return true;
    this.listening = undefined;
    return false;
  }

  async close(): Promise<void> {
    await this.obey([]);
    (await this.listening)?.close();
  }

  /** The orders of other hosts name its port, so it takes the one that it had, unless something else has by now. */
  private async listen(): Promise<KeyedServer> {
    const { record } = this;
    const { address, logger } = this.options;
    const last = await readJsonFile(record, (value) => recordSchema.parse(value)).catch(() => undefined);
    const server = await this.listenOn(last?.port ?? 0).catch(() => this.listenOn(0));
    const { port } = server;
    if (port !== last?.port) await writeJsonFile(record, { port }).catch(logFailure(logger, 'cannot store its port'));
    this.at = { address, port };
    return server;
  }

  private listenOn(port: number): Promise<KeyedServer> {
    return listenWithKeys({ ...this.options, port }, (identity) => {
      const held = this.offers.get(identity);
      return held && { key: held.offer.key, serve: (socket) => void this.serve(socket, held) };
    });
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
      else await send(socket, FRAME.refusal, 0, Buffer.from('That is not a request that this host knows.'));
    } catch (error) {
      await send(socket, FRAME.refusal, 0, Buffer.from(messageOf(error))).catch(drop);
    } finally {
      signal.removeEventListener('abort', drop);
      socket.end();
    }
  }
}
