// The connections of one backup-worker, for one disk. The worker keeps a spare one open, and opens another whenever that
// is taken. Nothing travels on the spare, so TCP's keep-alive probes always run there, and its end says that the worker
// has gone.
import { randomBytes } from 'node:crypto';
import type { TLSSocket } from 'node:tls';
import { type Feed, FEED_KEEP_ALIVE_MS, FEED_REQUESTS } from '#libs/control';
import { identityOf, type Logger } from '#libs/runtime';
import { type KeyedServer, listenWithKeys } from '../../system/keyed-server';

export type FeedHost = Readonly<{ address: string; logger: Logger }>;

export class WorkerLink {
  private readonly key = randomBytes(32).toString('hex');
  private readonly identity = identityOf(this.key);
  private readonly server: Promise<KeyedServer>;
  private spare: TLSSocket | undefined;
  private taken: TLSSocket | undefined;

  constructor(
    private readonly host: FeedHost,
    private readonly onSpare: () => void,
  ) {
    const admission = { key: this.key, serve: (socket: TLSSocket) => this.accept(socket) };
    this.server = listenWithKeys({ ...host, port: 0 }, (named) => (named === this.identity ? admission : undefined));
  }

  get isUp(): boolean {
    return this.spare !== undefined || this.taken?.destroyed === false;
  }

  async feed(): Promise<Feed> {
    return { address: this.host.address, port: (await this.server).port, key: this.key, identity: this.identity };
  }

  /** Gives the spare connection, if there is one, and tells the worker what it is for. One is in use at a time. */
  take(request: keyof typeof FEED_REQUESTS): TLSSocket | undefined {
    const { spare } = this;
    if (!spare) return undefined;
    this.taken?.destroy();
    [this.taken, this.spare] = [spare, undefined];
    spare.write(Buffer.of(FEED_REQUESTS[request]));
    return spare;
  }

  close(): void {
    for (const socket of [this.spare, this.taken]) socket?.destroy();
    this.server.then(
      (server) => server.close(),
      () => undefined,
    );
  }

  private accept(socket: TLSSocket): void {
    this.spare?.destroy();
    this.spare = socket.setKeepAlive(true, FEED_KEEP_ALIVE_MS).on('close', () => {
      if (this.spare !== socket) return;
      this.spare = undefined;
      this.taken?.destroy();
    });
    this.onSpare();
  }
}
