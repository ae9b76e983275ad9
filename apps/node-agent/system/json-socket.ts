// QEMU's monitor and its guest agent speak the same language over a Unix socket: JSON objects, and one-line replies
// that echo the id of their request. A guest is not trusted, so whatever is not such a line is dropped.
import { randomUUID } from 'node:crypto';
import type { Socket } from 'node:net';
import { z } from 'zod';
import { parseJson } from '#libs/runtime';
import { type FileToSend, sendFile, sendSocket } from './send-file';
import { connectInFolder } from './sockets';

/** Room for both streams of an exec, in base64. */
const MAX_LINE_BYTES = 2 << 20;
const NEWLINE = 0x0a;
/** Never part of UTF-8. It makes either end of the guest agent's channel forget what came before it. */
const RESET = 0xff;

const messageSchema = z.object({
  id: z.string().optional(),
  return: z.unknown().optional(),
  error: z.object({ desc: z.string() }).optional(),
  event: z.string().optional(),
  data: z.unknown().optional(),
});

type Message = z.infer<typeof messageSchema>;

/** The other end heard the command and said no, whereas any other error leaves its outcome unknown. */
export class CommandRefused extends Error {}

const parseLine = (line: Buffer): Message | undefined =>
  messageSchema.safeParse(parseJson(line.subarray(line.lastIndexOf(RESET) + 1).toString())).data;

export class MessageReader {
  private partial: Buffer[] = [];
  private partialBytes = 0;

  read(chunk: Buffer): Message[] {
    const messages: Message[] = [];
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
      const message = parseLine(Buffer.concat([...this.partial, chunk.subarray(start, end)]));
      if (message) messages.push(message);
      this.dropPartial();
      start = end + 1;
    }
    this.partial.push(chunk.subarray(start));
    this.partialBytes += chunk.length - start;
    if (this.partialBytes > MAX_LINE_BYTES) this.dropPartial();
    return messages;
  }

  private dropPartial(): void {
    this.partial = [];
    this.partialBytes = 0;
  }
}

/** One connection. Once it has closed, every call fails. */
export class JsonSocket {
  private readonly socket: Socket;
  private readonly waiting = new Map<string, (outcome: Message | Error) => void>();

  constructor(folder: string, name: string, onEvent?: (event: string, data: unknown) => void) {
    const reader = new MessageReader();
    let cause = new Error(`${name} closed`);
    this.socket = connectInFolder(folder, name)
      .on('data', (chunk) => {
        for (const message of reader.read(chunk)) {
          if (message.event !== undefined) onEvent?.(message.event, message.data);
          else if (message.id !== undefined) this.waiting.get(message.id)?.(message);
        }
      })
      .on('error', (error) => (cause = error))
      .on('close', () => this.waiting.forEach((settle) => settle(cause)));
  }

  get isOpen(): boolean {
    return !this.socket.destroyed;
  }

  /** QEMU runs an `exec-oob` command at once, even while it is stuck in others. */
  call(command: string, args: object, timeoutMs: number, how: 'execute' | 'exec-oob' = 'execute'): Promise<unknown> {
    if (!this.isOpen) return Promise.reject(new Error(`cannot send ${command}: the channel is closed`));
    // Random, because a reply that was meant for an earlier agent may still be on its way.
    const id = randomUUID();
    return new Promise((resolve, reject) => {
      const settle = (outcome: Message | Error): void => {
        clearTimeout(timer);
        this.waiting.delete(id);
        if ('message' in outcome) reject(outcome);
        else if (outcome.error) reject(new CommandRefused(outcome.error.desc));
        else resolve(outcome.return);
      };
      const timer = setTimeout(() => settle(new Error(`no answer to ${command} in ${timeoutMs} ms`)), timeoutMs);
      this.waiting.set(id, settle);
      // Nothing follows it. A guest agent that still has a newline to read when it answers drops the answer.
      this.socket.write(JSON.stringify({ [how]: command, arguments: args, id }));
    });
  }

  /** The other end keeps it for the next command that takes a descriptor. */
  send(file: FileToSend): Promise<void> {
    return sendFile(this.socket, file);
  }

  /** As `send`, with one end of a pair of sockets. Gives the other. */
  sendSocket(): Promise<Socket> {
    return sendSocket(this.socket);
  }

  /** Makes the other end drop any request that it has only half received. */
  reset(): void {
    this.socket.write(Buffer.of(RESET));
  }

  close(): void {
    this.socket.destroy();
  }
}
