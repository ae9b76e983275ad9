// Node.js makes a new Buffer for every 16 KiB that TLS delivers, which costs a backup time, and each thread some
// 25 MiB. Its `onread` option avoids that, but is ignored for a socket that began in the clear. So this sets what that
// option would. Those fields are Node's own: where they are not found, nothing changes and 'data' events come as ever.
import type { Socket } from 'node:net';

const RECORD_BYTES = 16 << 10;

const handleOf = (socket: Socket): unknown => Reflect.get(socket, '_handle');

export function handleField(socket: Socket, name: string): unknown {
  const handle = handleOf(socket);
  return typeof handle === 'object' && handle !== null ? Reflect.get(handle, name) : undefined;
}

/** Each chunk is overwritten once `receive` has returned. Says whether it took effect. */
export function readIntoOneBuffer(socket: Socket, receive: (chunk: Buffer) => void): boolean {
  const [bufferField, callbackField] = ['kBuffer', 'kBufferCb'].map((name) =>
    Object.getOwnPropertySymbols(socket).find(({ description }) => description === name),
  );
  const useBuffer = handleField(socket, 'useUserBuffer');
  if (!bufferField || !callbackField || typeof useBuffer !== 'function') return false;
  const buffer = Buffer.allocUnsafeSlow(RECORD_BYTES);
  Reflect.set(socket, bufferField, buffer);
  Reflect.set(socket, callbackField, (length: number) => {
    receive(length === RECORD_BYTES ? buffer : buffer.subarray(0, length));
  });
  Reflect.apply(useBuffer, handleOf(socket), [buffer]);
  return true;
}
