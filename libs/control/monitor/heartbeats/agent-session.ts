// What a monitor knows of one host's agent, from having heard it.
//
// A host is in sync when its heartbeat has been compared with the log and held no news, it has acted on its present orders,
// and nothing has touched it since. Its short heartbeats are then answered in short, with no look at its runs.
import { type Command, endsRun, isOlder, type Seen } from '#libs/domain';
import type { Reply } from '../../messages';
import type { Heartbeat, Orders, ShortHeartbeat } from '../../protocol';
import { Sequence } from './sequence';

const NO_STRAYS: ReadonlyMap<string, string> = new Map();

/** Once in this many heartbeats even a host that is in sync is looked at in full, so that no oversight could last. */
const AUDIT_PERIOD = 60;

/** An agent retries such work with each set of orders, and `insiders` and `shutdown` may change with no word to the monitor. */
const needRepeating = ({ runs, jobs, purge = [], insiders, shutdown }: Orders): boolean =>
  (jobs ?? insiders ?? shutdown) !== undefined || purge.length > 0 || runs.some(({ spec }) => spec);

export class AgentSession {
  readonly sequence = new Sequence();
  /** Its runs that the log has refused to adopt, with their instances. */
  strays = NO_STRAYS;
  /** On the listening clock. */
  heardAt = 0;
  inSync = false;
  private isAudited = false;
  private seen: Seen | undefined;
  /** The newest heartbeat that came whole. */
  private whole: Heartbeat | undefined;
  /** A short heartbeat that held no news, with no other since. */
  private uneventful: Heartbeat | undefined;

  /** `changedAt` is the end of the log when something last happened that may bear on this host. */
  constructor(
    private readonly serial: number,
    private changedAt: Seen,
  ) {}

  get wholeSeq(): number | undefined {
    return this.whole?.seq;
  }

  /** The newest orders of this generation that it has acted on. An agent that describes its guests may have had none. */
  knownUpTo(generation: number): number {
    const { whole, seen } = this;
    return seen?.generation === generation && !whole?.runs.some(({ guest }) => guest) ? seen.position : 0;
  }

  /** Gives nothing if it lacks the heartbeat that this one stands for. */
  expand({ boot, seq, seen, same }: ShortHeartbeat): Heartbeat | undefined {
    const { whole } = this;
    return whole?.boot === boot && whole.seq >= same ? { ...whole, seq, seen: seen ?? undefined } : undefined;
  }

  heard(heartbeat: Heartbeat, wasShort: boolean, stamp: number): void {
    const { strays } = this;
    this.heardAt = stamp;
    this.seen = heartbeat.seen;
    this.uneventful = undefined;
    if (!wasShort) this.whole = heartbeat;
    // The serial spreads the audits of many hosts over the period.
    this.isAudited = (heartbeat.seq + this.serial) % AUDIT_PERIOD === 0;
    if (!wasShort || this.isAudited) this.inSync = false;
    if (strays.size === 0) return;
    const live = heartbeat.runs.filter((report) => strays.has(report.run) && !endsRun(report));
    this.strays = new Map(live.map(({ run, instance }) => [run, instance]));
  }

  /** Takes the commands that its heartbeat gave, and the reply to each. */
  noteStrays(commands: readonly Command[], replies: readonly Reply[]): void {
    const strays = commands.flatMap((command, index) => {
      const reply = replies[index];
      const isStray = command.type === 'AdoptRun' && reply?.outcome === 'refused' && reply.refusal.code === 'conflict';
      return isStray ? [[command.report.run, command.instance] as const] : [];
    });
    if (strays.length > 0) this.strays = new Map([...this.strays, ...strays]);
  }

  foundNoNewsIn(heartbeat: Heartbeat): void {
    if (heartbeat !== this.whole && this.sequence.isNewest(heartbeat)) this.uneventful = heartbeat;
  }

  /** Takes its present orders, and says whether it has to be sent them. */
  lacks(orders: Orders): boolean {
    const seen = this.uneventful?.seen;
    this.inSync = !!seen && !isOlder(seen, this.changedAt) && this.strays.size === 0 && !needRepeating(orders);
    return !this.inSync || this.isAudited;
  }

  markChanged(end: Seen): void {
    this.changedAt = end;
    this.inSync = false;
  }
}
