import { once } from 'node:events';
import type { Socket } from 'node:net';
import { Failure, messageOf } from '#libs/runtime';
import { RUN_FILES } from './run-folder';
import { connectInFolder } from './sockets';

const MAX_BACKLOG_BYTES = 256 << 10;

/** The keyboard of a guest's serial console. QEMU serves one client there, so all who type share a connection. */
export class ConsoleInput {
  private connection: { socket: Socket; ready: Promise<unknown> } | undefined;

  constructor(private readonly folder: string) {}

  async write(input: Buffer): Promise<void> {
    const socket = await this.connect().catch((error: unknown) => {
      throw new Failure(`Cannot reach the guest's console: ${messageOf(error)}`);
    });
    if (socket.writableLength > MAX_BACKLOG_BYTES) throw new Failure('The guest is not reading its console.');
    socket.write(input);
  }

  close(): void {
    this.connection?.socket.destroy(new Error('it was closed'));
  }

  private async connect(): Promise<Socket> {
    if (!this.connection || this.connection.socket.destroyed) {
      // Output is read from the log. The copy that comes here is drained, or the guest would stall once it backed up.
      const socket = connectInFolder(this.folder, RUN_FILES.console).resume();
      socket.on('error', () => socket.destroy());
      this.connection = { socket, ready: once(socket, 'connect') };
    }
    const { socket, ready } = this.connection;
    await ready;
    return socket;
  }
}
