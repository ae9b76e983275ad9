// The TypeScript end of native/send-file.c, which hands a file or a socket to a QEMU that runs already.
import assert from 'node:assert';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { Socket } from 'node:net';
import { text } from 'node:stream/consumers';
import { ensureHelper } from '#libs/jail';
import { Failure, lastWords } from '#libs/runtime';

/** `create` is `write`, of a file that is made if it is missing. `append` is for a log, and makes it too. */
export type FileAccess = 'read' | 'write' | 'create' | 'append';

/** `direct` opens it past the host's cache. The `path` of a tap is its name. */
export type FileToSend = Readonly<{ path: string; access: FileAccess | 'tap'; direct: boolean }>;

const TIMEOUT_MS = 60_000;

/** Runs the helper, whose descriptor 4 is one end of a pair of sockets if `extra` asks for that. Gives the other end. */
async function runHelper(socket: Socket, what: string, args: string[], extra: 'pipe' | 'ignore'): Promise<unknown> {
  const program = await ensureHelper('send-file');
  if (socket.destroyed) throw new Error(`cannot send ${what}: the channel is closed`);
  const child = spawn(program, args, {
    env: {},
    stdio: ['ignore', 'ignore', 'pipe', socket, extra],
    timeout: TIMEOUT_MS,
    killSignal: 'SIGKILL',
  });
  // Node.js stops reading from a socket that it gives to a child.
  socket.resume();
  // The child's copy would keep the connection open.
  const kill = (): void => void child.kill('SIGKILL');
  socket.once('close', kill);
  const ended = Promise.all([child.stderr ? text(child.stderr) : '', once(child, 'exit')]);
  const [complaint] = await ended.finally(() => socket.off('close', kill));
  if (child.exitCode !== 0) throw new Failure(lastWords(complaint) || `The opening of ${what} was cut short.`);
  return child.stdio[4];
}

export async function sendFile(socket: Socket, { path, access, direct }: FileToSend): Promise<void> {
  await runHelper(socket, path, [access, path, ...(direct ? ['direct'] : [])], 'ignore');
}

/** Sends one end of a new pair of sockets, and gives the other, paused. */
export async function sendSocket(socket: Socket): Promise<Socket> {
  const ours = await runHelper(socket, 'a socket', ['socket'], 'pipe');
  assert(ours instanceof Socket);
  return ours.on('error', () => undefined).pause();
}
