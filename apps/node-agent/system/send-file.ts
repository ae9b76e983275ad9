// The TypeScript end of native/send-file.c, which hands a file to a QEMU that runs already.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Socket } from 'node:net';
import { ensureHelper } from '#libs/jail';
import { Failure, lastWords } from '#libs/runtime';

/** `create` is `write`, of a file that is made if it is missing. `append` is for a log, and makes it too. */
export type FileAccess = 'read' | 'write' | 'create' | 'append';

/** `direct` opens it past the host's cache. The `path` of a tap is its name. */
export type FileToSend = Readonly<{ path: string; access: FileAccess | 'tap'; direct: boolean }>;

const TIMEOUT_MS = 60_000;

export async function sendFile(socket: Socket, { path, access, direct }: FileToSend): Promise<void> {
  const program = await ensureHelper('send-file');
  if (socket.destroyed) throw new Error(`cannot send ${path}: the channel is closed`);
  const child = spawn(program, [access, path, ...(direct ? ['direct'] : [])], {
    env: {},
    stdio: ['ignore', 'ignore', 'pipe', socket],
    timeout: TIMEOUT_MS,
    killSignal: 'SIGKILL',
  });
  // Node.js stops reading from a socket that it gives to a child.
  socket.resume();
  let complaint = '';
  child.stderr?.on('data', (chunk: Buffer) => (complaint += chunk.toString()));
  // The child's copy would keep the connection open.
  const kill = (): void => void child.kill('SIGKILL');
  socket.once('close', kill);
  await once(child, 'close').finally(() => socket.off('close', kill));
  if (child.exitCode !== 0) throw new Failure(lastWords(complaint) || `The opening of ${path} was cut short.`);
}
