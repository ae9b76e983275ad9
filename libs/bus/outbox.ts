// Gathers commands into messages, each of which costs as much as many commands. An idle outbox sends at the end of the
// turn. A busy one waits for the answer to its last message, so messages grow with the load.
import type { Reply, Submission } from '#libs/control';
import { mostSubjectsOf } from '#libs/domain';
import { coalesce } from '#libs/runtime';
import { intoMessages, jsonBytes } from './wire';

/** A slow answer holds up the next message for no longer than this. */
const MOST_HELD_MS = 25;

type Waiting = Readonly<{ submission: Submission; resolve: (reply: Reply) => void }>;

/** The reply has to fit in a message too, and names each instance that a command is about. */
const bytesOf = ({ submission }: Waiting): number =>
  jsonBytes(submission) + 400 + 40 * mostSubjectsOf(submission.command);

export class Outbox {
  private readonly waiting: Waiting[] = [];
  private hold: NodeJS.Timeout | undefined;

  constructor(private readonly deliver: (submissions: readonly Submission[]) => Promise<readonly Reply[]>) {}

  submit(submission: Submission): Promise<Reply> {
    return new Promise((resolve) => {
      this.waiting.push({ submission, resolve });
      if (!this.hold) this.sendSoon();
    });
  }

  private readonly sendSoon: () => void = coalesce(() => {
    const messages = intoMessages(this.waiting.splice(0), bytesOf);
    const release = (): void => {
      clearTimeout(hold);
      if (this.hold !== hold) return;
      this.hold = undefined;
      if (this.waiting.length > 0) this.sendSoon();
    };
    const hold = (this.hold = setTimeout(release, MOST_HELD_MS));
    void Promise.all(messages.map((message) => this.send(message))).then(release);
  });

  private async send(message: readonly Waiting[]): Promise<void> {
    const replies = await this.deliver(message.map(({ submission }) => submission));
    replies.forEach((reply, index) => message[index]?.resolve(reply));
  }
}
