// A guest's serial console on this terminal, or on a pipe.
import { setTimeout as sleep } from 'node:timers/promises';
import type { WebSocket } from 'ws';
import { routes } from '#libs/contract';
import { Failure } from '#libs/runtime';
import { verb, withCleanUp } from '../core';
import { optionOr } from '../core/input';
import { parseDuration } from '../core/input/values';
import { ref } from './selection';

/** Ctrl-], as in telnet. */
const LEAVE = 0x1d;
const FRAME_BYTES = 4096;
const NORMAL_CLOSURE = 1000;
/** A guest may leave colours on, the cursor hidden, or the mouse and the focus reported to the shell that follows. */
const PLAIN_SCREEN = '\x1b[0m\x1b[?25h\x1b[?1000;1002;1003;1004;1006l';

type Closure = Readonly<{ code: number; reason: string }>;

export const attach = verb({
  name: 'console',
  aliases: ['attach'],
  summary: "Attach to a guest's serial console",
  details: 'Press Ctrl-] to leave.',
  route: routes.console,
  inputs: {
    ref,
    lingerMs: optionOr(
      '2',
      '--linger <seconds>',
      'With piped input, leave once the guest has been quiet for this long',
      parseDuration('s'),
    ),
  },
  examples: ['instance console web-1'],
  async run(session, { ref: given, lingerMs }) {
    const socket = await (await session.client()).attach(routes.console, { ref: given });
    const closed = relayOutput(socket);
    const interactive = process.stdin.isTTY;
    const converse = (): Promise<Closure | undefined> => {
      if (!interactive) return Promise.race([closed, relayPipe(socket, lingerMs)]);
      process.stdin.setRawMode(true);
      session.terminal.note(`Attached to the console of ${given}. Press Enter for a prompt, and Ctrl-] to leave.`);
      return Promise.race([closed, relayKeys(socket)]);
    };
    const closure = await withCleanUp(converse, restoreTerminal);
    socket.close(NORMAL_CLOSURE);
    if (closure && closure.code !== NORMAL_CLOSURE) {
      throw new Failure(`The console of ${given} was cut off: ${closure.reason || 'the connection was lost'}.`);
    }
    if (closure) session.terminal.note(`The console of ${given} has closed${closure.reason && `: ${closure.reason}`}.`);
    else if (interactive) session.terminal.note(`Left the console of ${given}.`);
  },
});

/** Resolves once the other end has closed. */
function relayOutput(socket: WebSocket): Promise<Closure> {
  socket.on('message', (frame: Buffer) => process.stdout.write(frame) || socket.pause());
  process.stdout.on('drain', () => socket.resume());
  socket.resume();
  return new Promise((resolve) => {
    socket.on('close', (code, reason) => resolve({ code, reason: reason.toString() }));
    process.stdout.on('error', () => resolve({ code: NORMAL_CLOSURE, reason: 'its output has no reader' }));
  });
}

/** Keys are not held back for a slow guest, so that Ctrl-] is always seen. */
function relayKeys(socket: WebSocket): Promise<undefined> {
  return new Promise((resolve) => {
    process.stdin.on('end', () => resolve(undefined)).on('error', () => resolve(undefined));
    process.stdin.on('data', (keys: Buffer) => {
      const leaveAt = keys.indexOf(LEAVE);
      void send(socket, leaveAt < 0 ? keys : keys.subarray(0, leaveAt));
      if (leaveAt >= 0) resolve(undefined);
    });
  });
}

/** Every byte goes to the guest. Nothing marks the end of its answer, so this waits for silence. */
async function relayPipe(socket: WebSocket, lingerMs: number): Promise<undefined> {
  for await (const chunk of process.stdin as AsyncIterable<Buffer>) await send(socket, chunk);
  let heardAt = performance.now();
  socket.on('message', () => (heardAt = performance.now()));
  const leftMs = (): number => (socket.isPaused ? lingerMs : heardAt + lingerMs - performance.now());
  while (leftMs() > 0) await sleep(leftMs());
  return undefined;
}

/** Resolves once it is on its way. A failure shows as the socket's closing. */
async function send(socket: WebSocket, input: Buffer): Promise<void> {
  const frames = Array.from({ length: Math.ceil(input.length / FRAME_BYTES) }, (_frame, index) =>
    input.subarray(index * FRAME_BYTES, (index + 1) * FRAME_BYTES),
  );
  await Promise.all(frames.map((frame) => new Promise((resolve) => socket.send(frame, { binary: true }, resolve))));
}

function restoreTerminal(): void {
  if (process.stdin.isTTY) process.stdin.setRawMode(false);
  if (process.stdout.isTTY) process.stdout.write(`${PLAIN_SCREEN}\n`);
}
