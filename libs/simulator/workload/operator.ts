import type { Reply } from '#libs/control';
import type { Command } from '#libs/domain';
import { Program } from '../world/program';
import type { World } from '../world/world';

const RETRY_MS = 100;
const RESEND_MS = 2000;

/** The users. Each command has a key, and is sent again until its outcome is known. */
export class Operator {
  private readonly terminal = new Program('operator', this.world.clock, () => ({}));
  private unanswered = 0;

  constructor(private readonly world: World) {
    this.terminal.start();
  }

  get isIdle(): boolean {
    return this.unanswered === 0;
  }

  send(command: Command, done: (reply: Reply) => void = () => undefined, key = this.keyFor(command)): void {
    const { world, terminal } = this;
    this.unanswered += 1;
    const attempt = (): void =>
      world.submit(terminal, [{ command, actor: 'admin', retry: { key, hash: key } }], ([reply]) => {
        if (!reply || reply.outcome === 'unknown') return terminal.after(RETRY_MS, attempt);
        if (reply.outcome === 'done') world.tell({ kind: 'acknowledged', key });
        this.unanswered -= 1;
        done(reply);
      });
    attempt();
  }

  /** Sends it until it is accepted. Its key is then spent, so no late copy can take effect. */
  sendUntilAnswered(command: Command, done: () => void, key = this.keyFor(command)): void {
    const again = (): void => this.terminal.after(RESEND_MS, () => this.sendUntilAnswered(command, done, key));
    this.send(command, ({ outcome }) => (outcome === 'done' ? done() : again()), key);
  }

  private keyFor({ type }: Command): string {
    return `${type}-${this.world.random.id()}`;
  }
}
