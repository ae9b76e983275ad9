// Serves a backup to a host whose guest already runs on it. The host never connects to a worker, so one connection is
// always kept waiting for the host to take.
import { connect, type TLSSocket } from 'node:tls';
import { BLOCK_BYTES, type Feed, FEED_KEEP_ALIVE_MS, FEED_REQUESTS, MAP_HEAD_BYTES } from '#libs/control';
import { type ReadableDisk, serveDisk } from '#libs/nbd';
import { keyedTlsClient, unlessAborted } from '#libs/runtime';

const CONNECT_MS = 10_000;
/** A host uses one at a time, but the end of the last may be heard of later. */
const MAX_CONNECTIONS = 4;

function mapOf(disk: ReadableDisk): Buffer {
  const map = Buffer.alloc(MAP_HEAD_BYTES + Math.ceil(disk.bytes / BLOCK_BYTES / 8));
  map.writeBigUInt64BE(BigInt(disk.bytes));
  for (let offset = 0; offset < disk.bytes;) {
    const { length, isZero } = disk.extentAt(offset, disk.bytes - offset);
    for (let block = Math.floor(offset / BLOCK_BYTES); !isZero && block * BLOCK_BYTES < offset + length; block++) {
      const at = MAP_HEAD_BYTES + (block >> 3);
      map.writeUInt8(map.readUInt8(at) | (1 << (block & 7)), at);
    }
    offset += length;
  }
  return map;
}

/** Nothing travels on it until the host takes it, so TCP's probes find out if the host is lost. */
function dial({ address, port, key, identity }: Feed): TLSSocket {
  const socket = connect({ host: address, port, ...keyedTlsClient(key, identity) });
  const drop = (): void => void socket.destroy();
  socket.on('error', drop).setTimeout(CONNECT_MS, drop);
  return socket.once('secureConnect', () => socket.setTimeout(0).setNoDelay().setKeepAlive(true, FEED_KEEP_ALIVE_MS));
}

/** Gives nothing if the connection ends first. */
const requestOn = (socket: TLSSocket): Promise<number | undefined> =>
  new Promise((resolve) => {
    socket.once('close', () => resolve(undefined));
    socket.once('data', (chunk: Buffer) => {
      socket.pause().unshift(chunk.subarray(1));
      resolve(chunk[0]);
    });
  });

/** Resolves when the host has closed the feed or is lost, and at the signal. Rejects if the disk cannot be read. */
export async function feedDisk(feed: Feed, disk: ReadableDisk, signal: AbortSignal): Promise<void> {
  const sockets = new Set<TLSSocket>();
  const unreadable = new AbortController();
  const ended = AbortSignal.any([signal, unreadable.signal]);
  const watched: ReadableDisk = {
    bytes: disk.bytes,
    extentAt: (offset, maxLength) => disk.extentAt(offset, maxLength),
    read: (offset, length) =>
      disk.read(offset, length).catch((error: unknown) => {
        unreadable.abort(error);
        throw error;
      }),
  };
  try {
    while (!ended.aborted) {
      const socket = dial(feed);
      sockets.add(socket.on('close', () => sockets.delete(socket)));
      for (const oldest of [...sockets].slice(0, -MAX_CONNECTIONS)) oldest.destroy();
      const request = await unlessAborted(ended, requestOn(socket)).catch(() => undefined);
      if (request === FEED_REQUESTS.map) socket.resume().end(mapOf(disk));
      // Whatever else ends a connection, QEMU asks again on the next.
      else if (request === FEED_REQUESTS.nbd) serveDisk(socket, watched).catch(() => undefined);
      else break;
    }
  } finally {
    for (const socket of sockets) socket.destroy();
  }
  if (!signal.aborted) unreadable.signal.throwIfAborted();
}
