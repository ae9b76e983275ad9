// Turns heartbeats and silence into commands, and state into orders. Inputs only take note; `drain` then gives all that
// has to be done, so a burst of inputs costs each host one proposal and one set of orders.
//
// A host has at most one proposal on its way. That bounds the work while Postgres is away, and it puts a host's own
// report ahead of any deadline or verdict of silence that the report would make moot.
import {
  type Change,
  type Cluster,
  type Command,
  endOf,
  hasSeenLostEvents,
  type Host,
  hostNamed,
  type Instance,
  isOlder,
  type Root,
} from '#libs/domain';
import type { Liveness, Reply } from '../messages';
import type { BriefOrders } from '../protocol/brief';
import type { Heartbeat } from '../protocol/heartbeat';
import type { Orders } from '../protocol/orders';
import { pulseLagMs } from '../protocol/slot';
import { Contact, readHeartbeat } from './contact';
import { Deadlines } from './deadlines';
import { Dispatcher } from './dispatcher';
import type { FenceOutcome, FenceStep } from './fence';
import { Fences } from './fences';
import { Hearing } from './hearing';
import { Leases, wantsLease } from './leases';
import { briefOrdersFor } from './orders';
import { reconcile } from './reconcile';
import { RollCall } from './roll-call';
import { type Dropped, Sidelights } from './sidelights';
import { Silence } from './silence';
import { Work } from './work';

export type { Dropped, FenceOutcome, FenceStep };
export { TICK_MS } from './hearing';

/** `host` is null for what concerns no host. Each must be settled. */
export type Proposal = Readonly<{ host: string | null; commands: readonly Command[]; from?: Heartbeat }>;

export type MonitorOutput = Readonly<
  | { kind: 'orders'; host: string; orders: Orders | BriefOrders }
  | { kind: 'probe'; host: string }
  | { kind: 'propose'; proposal: Proposal }
  /** Bring the cluster up to all that Postgres has now, and tell `confirmed`. */
  | { kind: 'confirm' }
  /** Make the host's slot, if it has none. */
  | { kind: 'open-slot'; host: Host }
  | { kind: 'fence'; step: FenceStep }
>;

/** Every `now` is from a clock that never jumps. */
export class HostMonitor {
  private readonly hearing: Hearing;
  private readonly silence: Silence;
  private readonly deadlines: Deadlines;
  private readonly work: Work;
  private readonly rollCall: RollCall;
  private readonly leases: Leases;
  private readonly fences: Fences;
  private readonly sidelights: Sidelights;
  private readonly dispatcher: Dispatcher;
  private readonly contacts = new Map<string, Contact>();
  /** Each host's newest heartbeat, until it has been compared with the log. */
  private readonly unread = new Map<string, Heartbeat>();
  /** Those that are ahead of this replica, and are read only once Postgres has been asked. */
  private readonly unconfirmed = new WeakSet<Heartbeat>();
  private readonly proposing = new Set<string | null>();
  private overdue: readonly string[] = [];
  private outputs: MonitorOutput[] = [];

  constructor(
    private readonly cluster: Cluster,
    now: number,
    { canPowerOff }: Readonly<{ canPowerOff: boolean }> = { canPowerOff: false },
  ) {
    this.hearing = new Hearing(now);
    this.silence = new Silence(this.hearing);
    this.deadlines = new Deadlines(cluster);
    this.work = new Work(cluster);
    this.rollCall = new RollCall(cluster);
    this.sidelights = new Sidelights(cluster);
    this.leases = new Leases(cluster);
    this.fences = new Fences(cluster, this.leases, canPowerOff);
    this.dispatcher = new Dispatcher(cluster, this.contacts, this.leases, this.rollCall);
    for (const host of cluster.hosts.values()) if (host.liveness === 'up') this.silence.watch(host.name, now);
    this.deadlines.armAll(0);
  }

  get liveness(): Omit<Liveness, 'storageFault'> {
    return { overdue: this.overdue, fences: this.fences.waits, work: this.work.shown, ...this.sidelights.shown };
  }

  get hasOrdersLeft(): boolean {
    return this.dispatcher.queue.isBehind;
  }

  /** Says why, if the message is dropped. */
  hear(name: string, text: string, now: number, answersProbe = false): Dropped | undefined {
    const host = hostNamed(this.cluster, name);
    if (!host) return this.hearStranger(name, text);
    const contact = this.contacts.get(name) ?? new Contact(host.serial, endOf(this.cluster));
    const message = readHeartbeat(text, contact.reader);
    if (!message) return this.sidelights.drop('malformed');
    const heartbeat = 'same' in message ? contact.expand(message) : message;
    if (!heartbeat) {
      const orders = { ...briefOrdersFor(this.cluster, message.boot), resend: true };
      return void this.outputs.push({ kind: 'orders', host: name, orders });
    }
    this.contacts.set(name, contact);
    if (contact.sequence.admits(heartbeat, answersProbe)) {
      contact.heard(heartbeat, heartbeat !== message, this.hearing.stamp(now));
      this.take(host, heartbeat, contact.isCalm, now);
    } else if (heartbeat.boot !== contact.sequence.boot) this.noteRival(host, now);
    return undefined;
  }

  private take(host: Host, heartbeat: Heartbeat, isCalm: boolean, now: number): void {
    const { name } = host;
    if (!isCalm) {
      this.sidelights.noteProgress(name, heartbeat);
      for (const advance of this.work.hear(name, heartbeat)) this.deadlines.putOff(advance, this.hearing.stamp(now));
    }
    this.silence.heard(name, now);
    this.rollCall.hear(host, heartbeat);
    // Either this replica lags or the log has lost events, and Postgres will tell which.
    const isAhead = this.isAhead(heartbeat);
    if (isAhead) this.unconfirmed.add(heartbeat);
    else if (!isCalm) this.unread.set(name, heartbeat);
    if (isAhead || wantsLease(heartbeat) || !this.leases.mayStartRuns(name, heartbeat.boot))
      this.leases.ask(name, heartbeat, now);
    else this.dispatcher.queue.answer(name);
    if (heartbeat.fencingFault !== undefined) this.outputs.push({ kind: 'open-slot', host });
  }

  /** Those that asked are answered either way, but get a lease only if the cluster `isCurrent`. */
  confirmed(isCurrent: boolean): void {
    for (const [host, heartbeat] of this.leases.endConfirming(isCurrent)) {
      this.dispatcher.queue.answer(host);
      if (!isCurrent || !this.unconfirmed.has(heartbeat)) continue;
      const { seen } = heartbeat;
      if (seen && this.isAhead(heartbeat)) this.proposeIfIdle(null, [{ type: 'BeginGeneration', seen }]);
      else if (this.contacts.get(host)?.sequence.isNewest(heartbeat)) this.unread.set(host, heartbeat);
    }
  }

  fenceStepEnded(step: FenceStep, outcome: FenceOutcome, now: number): void {
    this.fences.stepEnded(step, outcome, now);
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
    this.sidelights.forgetSilentRivals(now);
    for (const host of toProbe) this.outputs.push({ kind: 'probe', host });
    for (const name of lost) {
      const host = hostNamed(this.cluster, name);
      if (host) this.proposeIfIdle(name, [{ type: 'MarkHostDown', host: host.id, epoch: host.epoch }]);
    }
    if (!this.cluster.root.recovering) this.runTimers(now);
    else if (this.rollCall.isComplete(this.hearing.elapsed)) this.proposeIfIdle(null, [{ type: 'EndRecovery' }]);
  }

  private runTimers(now: number): void {
    const { steps, conclusions } = this.fences.advance(now, this.overdue, (host) => this.isSilent(host));
    for (const step of steps) this.outputs.push({ kind: 'fence', step });
    for (const [host, command] of conclusions) this.proposeIfIdle(host, [command]);
    for (const [host, commands] of this.deadlines.due(this.hearing.elapsed)) this.proposeIfIdle(host, commands);
  }

  notice(change: Change, now: number): void {
    if (change.kind === 'cluster') this.noticeRoot(change.before, change.after, now);
    if (change.kind === 'host') this.noticeHost(change.after, now);
    if (change.kind === 'instance') this.noticeInstance(change.before, change.after, now);
    this.dispatcher.notice(change, now);
  }

  /** Call it when the cluster shows the proposal's outcome, or that outcome cannot be known. */
  settle({ host, commands, from }: Proposal, replies: readonly Reply[]): void {
    this.proposing.delete(host);
    const contact = host === null ? undefined : this.contacts.get(host);
    if (host === null || !contact || !from) return;
    this.dispatcher.queue.answer(host);
    const reported = hostNamed(this.cluster, host);
    if (reported && wantsLease(from)) this.leases.askAgain(reported, from);
    if (replies.some(({ outcome }) => outcome === 'unknown') && !this.unread.has(host)) this.unread.set(host, from);
    contact.noteStrays(commands, replies);
  }

  /** Given the time, a burst of changes leaves some hosts' orders for later, by when they may have changed again. */
  drain(pacedAt?: number): MonitorOutput[] {
    for (const [name, heartbeat] of this.unread) if (!this.proposing.has(name)) this.read(name, heartbeat);
    for (const host of this.dispatcher.queue.take(pacedAt)) {
      const orders = this.dispatcher.ordersFor(host);
      if (orders) this.outputs.push({ kind: 'orders', host, orders });
    }
    if (this.leases.beginConfirming()) this.outputs.push({ kind: 'confirm' });
    const { outputs } = this;
    this.outputs = [];
    return outputs;
  }

  private read(name: string, heartbeat: Heartbeat): void {
    this.unread.delete(name);
    const host = hostNamed(this.cluster, name);
    const contact = this.contacts.get(name);
    const commands = host && contact ? reconcile(this.cluster, host, heartbeat, contact.strays) : [];
    if (commands.length === 0) return contact?.foundNoNewsIn(heartbeat);
    this.propose({ host: name, commands, from: heartbeat });
    // The orders that answer it are about to change, and go out when it settles.
    this.dispatcher.queue.forget(name);
  }

  private isAhead({ seen }: Heartbeat): boolean {
    return !!seen && isOlder(endOf(this.cluster), seen);
  }

  private hearStranger(name: string, text: string): Dropped {
    const seen = this.cluster.root.pastGenerations.length > 0 && readHeartbeat(text)?.seen;
    if (seen && hasSeenLostEvents(this.cluster, seen)) this.proposeIfIdle(name, [{ type: 'RecallHost', name, seen }]);
    return this.sidelights.drop('unregistered');
  }

  private noteRival({ name, liveness }: Host, now: number): void {
    this.sidelights.noteRival(name, now);
    // Only a probe's answer puts a displaced agent back, and a host that is not up is probed for no other cause.
    if (liveness !== 'up' && this.isSilent(name)) this.outputs.push({ kind: 'probe', host: name });
  }

  private noticeRoot(before: Root | undefined, { settings, generation, recovering }: Root, now: number): void {
    if (before && before.generation !== generation) this.rollCall.begin(this.hearing.stamp(now));
    // No host has had orders meanwhile, so each deadline gets its whole length again.
    if (before?.recovering && !recovering) this.deadlines.armAll(this.hearing.stamp(now));
    // Hosts keep to the old pace until they hear of the new one.
    if (before?.settings.heartbeatMs !== settings.heartbeatMs) this.hearing.restart();
  }

  private noticeInstance(before: Instance | undefined, after: Instance, now: number): void {
    this.deadlines.arm(before, after, this.hearing.stamp(now));
    if (before?.migration && !after.migration) this.sidelights.forgetProgress(before.migration.target.id);
  }

  private noticeHost(host: Host, now: number): void {
    if (host.liveness === 'up' && !host.removed) this.silence.watch(host.name, now);
    else this.silence.forget(host.name);
    if (host.liveness !== 'up' || host.removed) this.work.forget(host.name);
    this.fences.notice(host);
    if (host.removed) {
      this.contacts.delete(host.name);
      this.leases.forget(host.name);
    }
  }

  private isSilent(host: string): boolean {
    const { elapsed, resumedAt } = this.hearing;
    const { settings } = this.cluster;
    // Any sooner, a pulse could still show an agent that has just stopped as alive, and so as cut off.
    const enoughMs = Math.max(settings.hostTimeoutMs, pulseLagMs(settings));
    return elapsed - Math.max(this.contacts.get(host)?.heardAt ?? 0, resumedAt) >= enoughMs;
  }

  private proposeIfIdle(host: string | null, commands: readonly Command[]): void {
    if (!this.proposing.has(host) && (host === null || !this.unread.has(host))) this.propose({ host, commands });
  }

  private propose(proposal: Proposal): void {
    this.proposing.add(proposal.host);
    this.outputs.push({ kind: 'propose', proposal });
  }
}
