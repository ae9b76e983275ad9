import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { within } from './limit';

/** A way to a gateway that counts what clients send, and can hold them up after so many bytes. */
export class Throttle {
  sentBytes = 0;
  url = '';
  private limit = Infinity;
  private readonly sockets = new Set<Socket>();
  private readonly server = createServer((client) => {
    const gateway = connect(this.port, '127.0.0.1');
    for (const [socket, other] of [
      [client, gateway],
      [gateway, client],
    ] as const) {
      this.sockets.add(socket);
      socket.on('error', () => undefined).on('close', () => (this.sockets.delete(socket), other.destroy()));
    }
    gateway.pipe(client);
    client.pipe(gateway);
    client.on('data', ({ length }) => {
      this.sentBytes += length;
      if (this.sentBytes < this.limit) return;
      this.limit = Infinity;
      client.unpipe(gateway).pause();
      this.server.emit('held');
    });
  });

  private constructor(private readonly port: number) {}

  static async before(url: string): Promise<Throttle> {
    const throttle = new Throttle(Number(new URL(url).port));
    await once(throttle.server.listen(0, '127.0.0.1'), 'listening');
    throttle.url = `http://127.0.0.1:${(throttle.server.address() as AddressInfo).port}`;
    return throttle;
  }

  /** Resolves once a connection is held. Others pass. */
  holdAfter(moreBytes: number): Promise<unknown> {
    this.limit = this.sentBytes + moreBytes;
    return within(once(this.server, 'held'), () => `${moreBytes} more bytes to be sent`);
  }

  cut(): void {
    for (const socket of this.sockets) socket.destroy();
  }

  close(): void {
    this.cut();
    this.server.close();
  }
}
