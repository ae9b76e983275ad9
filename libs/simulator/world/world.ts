import type { Orders, Reply, Submission } from '#libs/control';
import type { ClusterEvent } from '#libs/domain';
import { Clock } from './clock';
import { Dice } from './dice';
import { Log } from './log';
import { Network } from './network';
import type { Program } from './program';

export const RELEASE = '1.0.0';

/** The subjects that a process may listen on. */
export interface Listener {
  onCommands?(submissions: readonly Submission[], answer: (replies: readonly Reply[]) => void): void;
  onEvents?(events: readonly ClusterEvent[]): void;
  onHeartbeat?(host: string, heartbeat: unknown): void;
  onOrders?(orders: Orders): void;
  onProbe?(answer: (heartbeat: unknown) => void): void;
}

/** What a process can do to itself, whatever it holds. */
export type Self = Readonly<{ after(ms: number, work: () => void): void }> &
  Pick<Program<Listener>, 'name' | 'bind' | 'every'>;

const COMMAND_TIMEOUT_MS = 8000;

/** All that is outside the processes. */
export class World {
  readonly clock = new Clock();
  readonly log = new Log();
  readonly dice: Dice;
  readonly network: Network;
  readonly programs: Program<Listener>[] = [];
  /** How far the managers' wall clocks are from the true time. */
  wallShiftMs = 0;
  /** How likely a commit is to lose its answer, whether or not it went through. */
  doubtfulCommits = 0;

  constructor(seed: number) {
    this.dice = new Dice(seed);
    this.network = new Network(this.clock, this.dice);
  }

  get wallTime(): number {
    return 1e12 + this.clock.now + this.wallShiftMs;
  }

  /** To every process that listens on the subject, or to the one named. */
  publish(
    from: string,
    subject: keyof Listener,
    deliver: (listener: Listener, name: string) => void,
    to?: string,
  ): void {
    for (const program of this.programs) {
      if (program.life?.[subject] === undefined || (to !== undefined && to !== program.name)) continue;
      this.network.send(from, program.name, () => program.handle((life) => deliver(life, program.name)));
    }
  }

  /** Calls `done` once, with the earliest answer or after the timeout. */
  submit(self: Self, submissions: readonly Submission[], done: (replies: readonly Reply[]) => void): void {
    const inThisLife = self.bind();
    let waiting = true;
    const finish = (replies: readonly Reply[]): void => {
      if (waiting) done(replies);
      waiting = false;
    };
    const answerFrom = (manager: string) => (replies: readonly Reply[]) =>
      this.network.send(manager, self.name, () => inThisLife(() => finish(replies)));
    this.publish(self.name, 'onCommands', (manager, name) => manager.onCommands?.(submissions, answerFrom(name)));
    self.after(COMMAND_TIMEOUT_MS, () => finish(submissions.map(() => ({ outcome: 'unknown', detail: 'no answer' }))));
  }
}
