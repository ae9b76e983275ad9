// Turns heartbeats and silence into commands, and state into orders. Inputs only take note; `drain` then gives all that
// has to be done, so a burst of inputs costs each host one proposal and one set of orders.
//
// A host has at most one proposal on its way. That bounds the work while Postgres is away, and it puts a host's own
// report ahead of any deadline or verdict of silence that the report would make moot.
import { type Change, type Cluster, type Command, endsRun, type Host, hostsOf, type Instance } from '#libs/domain';
import type { Liveness, Reply } from '../messages';
import { type Heartbeat, heartbeatSchema } from '../protocol/heartbeat';
import type { Orders } from '../protocol/orders';
import { Deadlines } from './deadlines';
import { Hearing } from './hearing';
import { ordersFor } from './orders';
import { reconcile } from './reconcile';
import { Sequence } from './sequence';
import { Silence } from './silence';

export { TICK_MS } from './hearing';

/** `host` is null for what concerns no host. Each must be settled. */
export type Proposal = Readonly<{ host: string | null; commands: readonly Command[]; from?: Heartbeat }>;

export type MonitorOutput = Readonly<
  | { kind: 'orders'; host: string; orders: Orders }
  | { kind: 'probe'; host: string }
  | { kind: 'propose'; proposal: Proposal }
>;

export type Dropped = 'malformed' | 'unregistered';

type Contact = { readonly sequence: Sequence; strays: ReadonlyMap<string, string> };

/** A superseded agent that is still heard this long after the earliest time is alive, and not merely late. */
const CONTEST_MS = 5000;

/** The parts of an instance that its hosts' orders follow from. */
const ORDERED = ['run', 'migration', 'remnants', 'job'] as const;

const NO_STRAYS: ReadonlyMap<string, string> = new Map();

/** Every `now` is from a clock that never jumps. */
export class HostMonitor {
  private readonly hearing: Hearing;
  private readonly silence: Silence;
  private readonly deadlines: Deadlines;
  private readonly contacts = new Map<string, Contact>();
  private readonly unread = new Map<string, Heartbeat>();
  private readonly proposing = new Set<string | null>();
  private readonly toOrder = new Set<string>();
  private readonly dropped = { malformed: 0, unregistered: 0 };
  private readonly progress = new Map<string, number>();
  private readonly rivals = new Map<string, Readonly<{ since: number; until: number }>>();
  private overdue: readonly string[] = [];
  private outputs: MonitorOutput[] = [];

  constructor(
    private readonly cluster: Cluster,
    now: number,
  ) {
    this.hearing = new Hearing(now);
    this.silence = new Silence(this.hearing);
    this.deadlines = new Deadlines(cluster);
    for (const host of cluster.hosts.values()) if (host.liveness === 'up') this.silence.watch(host.name, now);
    for (const instance of cluster.instances.values()) this.deadlines.arm(undefined, instance, 0);
  }

  get liveness(): Liveness {
    const contested = [...this.rivals].flatMap(([host, { since, until }]) => (until - since >= CONTEST_MS ? host : []));
    return {
      overdue: this.overdue,
      contested,
      progress: Object.fromEntries(this.progress),
      dropped: { ...this.dropped },
    };
  }

  /** Says why, if the message is dropped. */
  hear(name: string, message: unknown, now: number, answersProbe = false): Dropped | undefined {
    if (!this.hostNamed(name)) return this.drop('unregistered');
    const { data: heartbeat } = heartbeatSchema.safeParse(message);
    if (!heartbeat) return this.drop('malformed');
    const contact = this.contacts.get(name) ?? { sequence: new Sequence(), strays: NO_STRAYS };
    this.contacts.set(name, contact);
    if (!contact.sequence.admits(heartbeat, answersProbe)) {
      if (heartbeat.boot !== contact.sequence.boot)
        this.rivals.set(name, { since: this.rivals.get(name)?.since ?? now, until: now });
      return undefined;
    }
    this.noteProgress(name, heartbeat);
    contact.strays = stillLive(contact.strays, heartbeat);
    this.silence.heard(name, now);
    this.unread.set(name, heartbeat);
    this.toOrder.add(name);
    return undefined;
  }

  probeEnded(host: string, now: number): void {
    this.silence.probeEnded(host, now);
  }

  /** The connection was lost or has dropped a message. */
  deafened(): void {
    this.hearing.restart();
  }

  /** One of this monitor's own echoes has come back, which is what moves its timers. */
  echo(sentAt: number, now: number): void {
    this.hearing.echo(sentAt, now);
    const { overdue, toProbe, lost } = this.silence.check(this.cluster.settings);
    this.overdue = overdue;
    const { hostTimeoutMs } = this.cluster.settings;
    for (const [host, { until }] of this.rivals) if (now - until > hostTimeoutMs) this.rivals.delete(host);
    for (const host of toProbe) this.outputs.push({ kind: 'probe', host });
    for (const name of lost) {
      const host = this.hostNamed(name);
      if (host) this.proposeIfIdle(name, [{ type: 'MarkHostDown', host: host.id, epoch: host.epoch }]);
    }
    const expiries = new Map<string | null, Command[]>();
    for (const { host, command } of this.deadlines.due(this.hearing.elapsed)) {
      if (!expiries.get(host)?.push(command)) expiries.set(host, [command]);
    }
    for (const [host, commands] of expiries) this.proposeIfIdle(host, commands);
  }

  notice(change: Change, now: number): void {
    if (change.kind === 'cluster' && change.before?.settings.heartbeatMs !== change.after.settings.heartbeatMs) {
      // Hosts keep to the old pace until they hear of the new one.
      this.hearing.restart();
      for (const name of this.contacts.keys()) this.toOrder.add(name);
    }
    if (change.kind === 'host') this.noticeHost(change.before, change.after, now);
    if (change.kind === 'instance') this.noticeInstance(change.before, change.after, now);
  }

  /** Call it when the cluster shows the proposal's outcome, or that outcome cannot be known. */
  settle({ host, commands, from }: Proposal, replies: readonly Reply[]): void {
    this.proposing.delete(host);
    const contact = host === null ? undefined : this.contacts.get(host);
    if (host === null || !contact || !from) return;
    this.toOrder.add(host);
    if (replies.some(({ outcome }) => outcome === 'unknown') && !this.unread.has(host)) this.unread.set(host, from);
    const strays = commands.flatMap((command, index) => {
      const reply = replies[index];
      const isStray = command.type === 'AdoptRun' && reply?.outcome === 'refused' && reply.refusal.code === 'conflict';
      return isStray ? [[command.report.run, command.instance] as const] : [];
    });
    if (strays.length > 0) contact.strays = new Map([...contact.strays, ...strays]);
  }

  drain(): MonitorOutput[] {
    for (const [name, heartbeat] of this.unread) {
      if (this.proposing.has(name)) continue;
      this.unread.delete(name);
      const host = this.hostNamed(name);
      const commands = host ? reconcile(this.cluster, host, heartbeat, this.straysOn(name)) : [];
      if (commands.length === 0) continue;
      this.propose({ host: name, commands, from: heartbeat });
      // The orders that answer it are about to change, and go out when it settles.
      this.toOrder.delete(name);
    }
    for (const name of this.toOrder) {
      const host = this.hostNamed(name);
      // Orders name the agent that they are for, so a host gets none until this monitor has heard it.
      const contact = this.contacts.get(name);
      if (!host || !contact) continue;
      const orders = Object.assign(ordersFor(this.cluster, host, contact.strays), { boot: contact.sequence.boot });
      this.outputs.push({ kind: 'orders', host: name, orders });
    }
    this.toOrder.clear();
    const { outputs } = this;
    this.outputs = [];
    return outputs;
  }

  private noteProgress(host: string, { runs }: Heartbeat): void {
    for (const { run, transfer } of runs) {
      if (transfer?.percent === undefined) continue;
      const target = this.cluster.instances.on(host).instances.get(run)?.migration?.target;
      if (target?.id === transfer.attempt) this.progress.set(target.id, transfer.percent);
    }
  }

  private noticeInstance(before: Instance | undefined, after: Instance, now: number): void {
    this.deadlines.arm(before, after, this.hearing.stamp(now));
    if (before?.migration && !after.migration) this.progress.delete(before.migration.target.id);
    if (before && ORDERED.every((part) => before[part] === after[part])) return;
    for (const host of [...(before ? hostsOf(before) : []), ...hostsOf(after)]) this.toOrder.add(host);
  }

  private noticeHost(before: Host | undefined, host: Host, now: number): void {
    if (host.liveness === 'up' && !host.removed) this.silence.watch(host.name, now);
    else this.silence.forget(host.name);
    if (host.removed) this.contacts.delete(host.name);
    else if (before && before.purge !== host.purge) this.toOrder.add(host.name);
  }

  private proposeIfIdle(host: string | null, commands: readonly Command[]): void {
    if (!this.proposing.has(host) && (host === null || !this.unread.has(host))) this.propose({ host, commands });
  }

  private propose(proposal: Proposal): void {
    this.proposing.add(proposal.host);
    this.outputs.push({ kind: 'propose', proposal });
  }

  /** Subjects, unlike names, tell letter case apart. */
  private hostNamed(name: string): Host | undefined {
    return this.cluster.hosts.named(name).find((host) => host.name === name);
  }

  private straysOn(name: string): ReadonlyMap<string, string> {
    return this.contacts.get(name)?.strays ?? NO_STRAYS;
  }

  private drop(why: Dropped): Dropped {
    this.dropped[why] += 1;
    return why;
  }
}

function stillLive(strays: ReadonlyMap<string, string>, { runs }: Heartbeat): ReadonlyMap<string, string> {
  if (strays.size === 0) return strays;
  return new Map(
    runs.filter((report) => strays.has(report.run) && !endsRun(report)).map(({ run, instance }) => [run, instance]),
  );
}
