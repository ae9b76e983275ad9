// One viewer of a serial console. The log keeps the output, so a slow viewer holds one piece here and delays nobody.
import type { HostEnd } from '#libs/byte-stream';
import { unlessAborted } from '#libs/runtime';
import type { ConsoleInput } from './console-input';
import type { ConsoleLogs } from './console-log';

/** A wait for output cannot be called off, so this is how long one outlasts its viewer. */
const WAIT_MS = 10_000;

/** Each piece is announced with the cursor that follows it, from which the viewer can go on elsewhere. */
async function sendOutput(stream: HostEnd, logs: ConsoleLogs, log: string, from: string | null): Promise<void> {
  // The first read does not wait: it is the replay, and tells the gateway that the console is there.
  for (let [cursor, waitMs] = [from, 0]; ; waitMs = WAIT_MS) {
    const chunk = await unlessAborted(stream.signal, logs.follow(log, cursor, waitMs));
    await stream.announce({ cursor: chunk.cursor, isReplay: cursor === null });
    await stream.send(chunk.output);
    cursor = chunk.cursor;
  }
}

async function takeInput(stream: HostEnd, keyboard: ConsoleInput): Promise<void> {
  try {
    for await (const input of stream as AsyncIterable<Buffer>) await keyboard.write(input, stream);
  } finally {
    keyboard.leave(stream);
  }
}

/** Ends when the viewer has left, and all that it typed has been passed on. */
export const serveConsole = (
  stream: HostEnd,
  keyboard: ConsoleInput,
  logs: ConsoleLogs,
  log: string,
  cursor: string | null,
): Promise<void> => Promise.race([takeInput(stream, keyboard), sendOutput(stream, logs, log, cursor)]);
