// How `drover down --move-guests` reaches the running agent: a socket in the agent's folder, so only the folder's owner
// can ask. The agent sends blank lines while it works, which tell a slow shutdown from an agent that hangs.
import { chmod } from 'node:fs/promises';
import type { Socket } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { z } from 'zod';
import type { Stoppable } from '#libs/runtime';
import { connectInFolder, listenInFolder } from '../system/sockets';
import type { ShutdownResult } from './host-shutdown';

const SOCKET = 'shutdown.sock';
const REQUEST = 'shut down\n';
const PULSE_MS = 1000;
const SILENCE_MS = 15_000;

const resultSchema = z.object({ moves: z.enum(['done', 'unanswered', 'stalled', 'overdue']), poweredOff: z.int() });

export async function listenForShutdown(dir: string, shutDown: () => Promise<ShutdownResult>): Promise<Stoppable> {
  const server = await listenInFolder(dir, SOCKET);
  await chmod(join(dir, SOCKET), 0o600);
  const callers = new Set<Socket>();
  const pulse = setInterval(() => callers.forEach((caller) => caller.write('\n')), PULSE_MS);
  server.on('connection', (caller) => {
    callers.add(caller);
    caller.on('error', () => caller.destroy()).on('close', () => callers.delete(caller));
    caller.once('data', (request) => {
      if (String(request) !== REQUEST) return void caller.destroy();
      void shutDown().then(
        (result) => caller.end(JSON.stringify(result)),
        () => caller.destroy(),
      );
    });
  });
  return {
    stop: () => {
      clearInterval(pulse);
      for (const caller of callers) caller.destroy();
      server.close();
      return Promise.resolve();
    },
  };
}

/** Gives nothing if no agent listens, or if it dies or hangs before it is done. */
export async function requestShutdown(dir: string): Promise<ShutdownResult | undefined> {
  const socket = connectInFolder(dir, SOCKET);
  socket.setTimeout(SILENCE_MS, () => socket.destroy());
  socket.write(REQUEST);
  try {
    return resultSchema.parse(JSON.parse(await text(socket)));
  } catch {
    return undefined;
  }
}
