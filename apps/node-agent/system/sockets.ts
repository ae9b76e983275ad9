// A socket's address holds only 108 bytes, so these reach a run's sockets through a descriptor of its folder.
import { once } from 'node:events';
import { closeSync, openSync, rmSync } from 'node:fs';
import { connect, createServer, type Server, type Socket } from 'node:net';
import { join } from 'node:path';

const through = (descriptor: number, name: string): string => `/proc/self/fd/${descriptor}/${name}`;

export function connectInFolder(folder: string, name: string): Socket {
  const descriptor = openSync(folder, 'r');
  return connect(through(descriptor, name)).once('close', () => closeSync(descriptor));
}

/** Replaces any socket that a killed agent left. Closing the server removes its file. */
export async function listenInFolder(folder: string, name: string): Promise<Server> {
  rmSync(join(folder, name), { force: true });
  const descriptor = openSync(folder, 'r');
  const server = createServer().once('close', () => closeSync(descriptor));
  try {
    await once(server.listen(through(descriptor, name)), 'listening');
    return server;
  } catch (error) {
    server.close();
    throw error;
  }
}

/** A port that was free a moment ago. */
export async function freePort(address: string): Promise<number> {
  const server = createServer().listen(0, address);
  await once(server, 'listening');
  const bound = server.address();
  await once(server.close(), 'close');
  if (typeof bound !== 'object' || !bound) throw new Error(`${address} gave no port`);
  return bound.port;
}
