// QEMU 7.2 writes a reply in parts with Nagle's algorithm on, so each part waits until the one before is acknowledged. Linux
// holds an acknowledgement back for 40 ms, and so every request would take that long. TCP_QUICKACK sends it at once. It
// does not stay set, and Node.js does not offer it.
import type { Socket } from 'node:net';
import { coalesce, lazily, loadLibrary } from '#libs/runtime';
import { handleField } from './reuse-buffer';

const [IPPROTO_TCP, TCP_QUICKACK] = [6, 12];
const ON = Int32Array.of(1);

const setsockopt = lazily(() => loadLibrary(null).func('int setsockopt(int, int, int, const void *, uint32_t)'));

/** Gives what to call whenever something has arrived. */
export function acknowledging(socket: Socket): () => void {
  const set = setsockopt();
  return coalesce(() => {
    const fd = handleField(socket, 'fd');
    if (!socket.destroyed && typeof fd === 'number') set(fd, IPPROTO_TCP, TCP_QUICKACK, ON, ON.byteLength);
  });
}
