import { MessageChannel } from 'node:worker_threads';

/**
 * Frees an array's memory now, where the garbage collector might wait until there are several. Every view of that memory
 * is empty afterwards. Node.js 20 can do this only by sending it to a port that is closed.
 */
export function release({ buffer }: Uint8Array): void {
  const { port1, port2 } = new MessageChannel();
  port2.close();
  port1.close();
  if (buffer instanceof ArrayBuffer && buffer.byteLength > 0) port1.postMessage(null, [buffer]);
}
