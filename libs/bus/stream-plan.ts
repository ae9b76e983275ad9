import { resumePoint, type Root } from '#libs/domain';

/** About what an instance's event takes in the stream. It decides only how far back a refill begins. */
const USUAL_MESSAGE_BYTES = 550;

/** An event's envelope, and where that places it. */
export type Streamed = Readonly<{ source: string; id: string; type: string; subject: string; time: string }> &
  Readonly<{ cluster: string; generation: number; position: number }>;

export type StreamContents = Readonly<{
  sequence: number;
  messages: number;
  bytes: number;
  maxBytes: number;
  /** Messages have been deleted from its middle or its end, or it skips or repeats events. */
  hasHoles: boolean;
  /** Absent if the stream is empty, or ends with something that is no event. */
  last: Streamed | undefined;
}>;

/** With a `fault`, the stream is to be emptied before it goes on. */
export type Plan = Readonly<{ after: number; fault?: string }>;

/** Earlier events would be sent only to be discarded. */
export const refillPoint = (head: number, maxBytes: number): number =>
  maxBytes > 0 ? Math.max(0, head - Math.ceil(maxBytes / USUAL_MESSAGE_BYTES)) : 0;

/** Where the stream goes on from, so that it stays one unbroken stretch of the log. */
export function planFor({ messages, bytes, maxBytes, hasHoles, last }: StreamContents, root: Root, head: number): Plan {
  const start = refillPoint(head, maxBytes);
  const refill = (fault: string): Plan => ({ after: start, fault });
  if (messages === 0) return { after: start };
  if (hasHoles) return refill('messages are missing from it');
  if (last?.cluster !== root.id) return refill('its last message is no event of this cluster');
  const after = resumePoint(root, last.generation, last.position);
  if (after === 0) return refill('it is of a generation that this log does not know');
  if (after < start) return refill('it is further behind than it can hold');
  if (last.position - messages > start && bytes < maxBytes / 2) return refill('it lacks older events that would fit');
  return { after };
}

/** How far the stream has come in this log. One that is to be refilled has come nowhere, whatever it ends with. */
export function positionOf(contents: StreamContents, root: Root, head: number): number {
  const { after, fault } = planFor(contents, root, head);
  return contents.messages === 0 || fault !== undefined ? 0 : after;
}
