// What waits for the next commit. Each queue has its own bound and goes ahead of those after it, so no load of the API
// crowds out what the hosts report. A queue that has been passed over for long still gets its turn.
import type { Reply, Submission } from '#libs/control';
import { mostSubjectsOf } from '#libs/domain';

/** One message. Its submissions are all of one queue. At the uptime `untilMs` its sender stops waiting. */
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

  /** Says whether its queue had room. */
  add(message: PendingMessage): boolean {
    const queue = this.queues[message.submissions[0]?.lane ?? 'api'];
    if (queue.messages.length >= MAX_QUEUE_MESSAGES || queue.weight >= MAX_QUEUE_WEIGHT) return false;
    queue.messages.push(message);
    queue.weight += weightOf(message);
    return true;
  }

  take(maxWeight = MAX_BATCH_WEIGHT): PendingMessage[] {
    let room = maxWeight;
    return Object.values(this.queues).flatMap((queue) => {
      if (queue.messages.length === 0 || (room <= 0 && queue.passedOver++ < MOST_PASSED_OVER)) return [];
      queue.passedOver = 0;
      const share = room > 0 ? room : maxWeight;
      let weight = 0;
      const last = queue.messages.findIndex((message) => (weight += weightOf(message)) >= share);
      room -= weight;
      queue.weight -= weight;
      return queue.messages.splice(0, last < 0 ? queue.messages.length : last + 1);
    });
  }
}
