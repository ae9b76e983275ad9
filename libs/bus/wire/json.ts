import { parseJson } from '#libs/runtime';

/** The most that NATS takes by default. */
export const MAX_MESSAGE_BYTES = 1024 * 1024;

/** This leaves room for one large item on top. */
const MESSAGE_BUDGET_BYTES = 512 * 1024;

const decoder = new TextDecoder();

/** Gives `undefined` for anything but JSON. */
export const decodeJson = (bytes: Uint8Array): unknown => parseJson(decoder.decode(bytes));

export const encodeJson = (value: unknown): Uint8Array => Buffer.from(JSON.stringify(value));

export const jsonBytes = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));

/** Splits items, in order, into lists that each fit in one message. */
export function intoMessages<T>(items: readonly T[], bytesOf: (item: T) => number): T[][] {
  const messages: T[][] = [];
  let message: T[] = [];
  let room = 0;
  for (const item of items) {
    const bytes = bytesOf(item);
    if (bytes > room) {
      message = [];
      messages.push(message);
      room = MESSAGE_BUDGET_BYTES;
    }
    message.push(item);
    room -= bytes;
  }
  return messages;
}
