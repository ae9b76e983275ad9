// What waits for the next commit. Each lane has its own bound and goes ahead of those after it, so no load of the API
// crowds out what the hosts report. A lane that has been passed over for long still gets its turn.
import type { Reply, Submission } from '#libs/control';
import { mostSubjectsOf } from '#libs/domain';

/** One message. Its submissions are all of one lane. At the uptime `untilMs` its sender stops waiting. */
export type PendingMessage = Readonly<{
  submissions: readonly Submission[];
  untilMs?: number;
  answer: (replies: readonly Reply[]) => void;
}>;

export const MAX_QUEUE_MESSAGES = 2000;
/** A weight counts each instance of a bulk command. */
export const MAX_QUEUE_WEIGHT = 100_000;
/** A single message may still be heavier. */
export const MAX_BATCH_WEIGHT = 500;
/** In batches, one after another. */
export const MOST_PASSED_OVER = 10;

type Queue = { readonly messages: PendingMessage[]; weight: number; passedOver: number };

const newQueue = (): Queue => ({ messages: [], weight: 0, passedOver: 0 });

const weightOf = ({ submissions }: PendingMessage): number =>
  submissions.reduce((sum, { command }) => sum + mostSubjectsOf(command), 0);

export class Backlog {
  private readonly queues = { monitor: newQueue(), services: newQueue(), api: newQueue() };

  /** In messages. */
  get length(): number {
    return Object.values(this.queues).reduce((sum, { messages }) => sum + messages.length, 0);
  }

  get fillsBatch(): boolean {
    return Object.values(this.queues).reduce((sum, { weight }) => sum + weight, 0) >= MAX_BATCH_WEIGHT;
  }

  /** Says whether its lane had room. */
  add(message: PendingMessage): boolean {
    const lane = this.queues[message.submissions[0]?.lane ?? 'api'];
    if (lane.messages.length >= MAX_QUEUE_MESSAGES || lane.weight >= MAX_QUEUE_WEIGHT) return false;
    lane.messages.push(message);
    lane.weight += weightOf(message);
    return true;
  }

  take(maxWeight = MAX_BATCH_WEIGHT): PendingMessage[] {
    let room = maxWeight;
    return Object.values(this.queues).flatMap((lane) => {
      if (lane.messages.length === 0 || (room <= 0 && lane.passedOver++ < MOST_PASSED_OVER)) return [];
      lane.passedOver = 0;
      const share = room > 0 ? room : maxWeight;
      let weight = 0;
      const last = lane.messages.findIndex((message) => (weight += weightOf(message)) >= share);
      room -= weight;
      lane.weight -= weight;
      return lane.messages.splice(0, last < 0 ? lane.messages.length : last + 1);
    });
  }
}
