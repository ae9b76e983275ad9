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
  hostsOf,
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
import type { FenceOutcome, FenceStep } from './fence';
import { Fences } from './fences';
import { Hearing } from './hearing';
import { Leases, wantsLease } from './leases';
import { OrderQueue } from './order-queue';
import { briefOrdersFor, ordersFor } from './orders';
import { reconcile } from './reconcile';
import { RollCall } from './roll-call';
import { type Dropped, Sidelights } from './sidelights';
import { Silence } from './silence';
import { hostsStirredBy } from './stirred';
import { hostsToReorder } from './unit-orders';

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

/** The parts of an instance that its hosts' orders follow from. */
const ORDERED = ['run', 'migration', 'remnants', 'job'] as const;

/** Every `now` is from a clock that never jumps. */
export class HostMonitor {
  private readonly hearing: Hearing;
  private readonly silence: Silence;
  private readonly deadlines: Deadlines;
  private readonly rollCall: RollCall;
  private readonly leases: Leases;
  private readonly fences: Fences;
  private readonly sidelights: Sidelights;
  private readonly contacts = new Map<string, Contact>();
  private readonly unread = new Map<string, Heartbeat>();
  private readonly unconfirmed = new WeakSet<Heartbeat>();
  private readonly proposing = new Set<string | null>();
  private readonly toOrder = new OrderQueue();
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
    this.rollCall = new RollCall(cluster);
    this.sidelights = new Sidelights(cluster);
    this.leases = new Leases(cluster);
    this.fences = new Fences(cluster, this.leases, canPowerOff);
    for (const host of cluster.hosts.values()) if (host.liveness === 'up') this.silence.watch(host.name, now);
    this.deadlines.armAll(0);
  }

  get liveness(): Omit<Liveness, 'storageFault'> {
    return { overdue: this.overdue, fences: this.fences.waits, ...this.sidelights.shown };
  }

  get hasOrdersLeft(): boolean {
    return this.toOrder.isBehind;
  }

  /** Says why, if the message is dropped. */
  hear(name: string, text: string, now: number, answersProbe = false): Dropped | undefined {
    const host = this.hostNamed(name);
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
    if (!isCalm) this.sidelights.noteProgress(name, heartbeat);
    this.silence.heard(name, now);
    this.rollCall.hear(host, heartbeat);
    // Either this replica lags or the log has lost events, and Postgres will tell which.
    const isAhead = this.isAhead(heartbeat);
    if (isAhead) this.unconfirmed.add(heartbeat);
    else if (!isCalm) this.unread.set(name, heartbeat);
    if (isAhead || wantsLease(heartbeat) || !this.leases.mayStartRuns(name, heartbeat.boot))
      this.leases.ask(name, heartbeat, now);
    else this.toOrder.answer(name);
    if (heartbeat.fencingFault !== undefined) this.outputs.push({ kind: 'open-slot', host });
  }

  /** Those that asked are answered either way, but get a lease only if the cluster `isCurrent`. */
  confirmed(isCurrent: boolean): void {
    for (const [host, heartbeat] of this.leases.endConfirming(isCurrent)) {
      this.toOrder.answer(host);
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
      const host = this.hostNamed(name);
      if (host) this.proposeIfIdle(name, [{ type: 'MarkHostDown', host: host.id, epoch: host.epoch }]);
    }
    if (!this.cluster.root.recovering) this.runTimers(now);
    else if (this.rollCall.isComplete(this.hearing.elapsed)) this.proposeIfIdle(null, [{ type: 'EndRecovery' }]);
  }

  private runTimers(now: number): void {
    const { steps, conclusions } = this.fences.advance(now, this.overdue, (host) => this.isSilent(host));
    for (const step of steps) this.outputs.push({ kind: 'fence', step });
    for (const [host, command] of conclusions) this.proposeIfIdle(host, [command]);
    const expiries = new Map<string | null, Command[]>();
    for (const { host, command } of this.deadlines.due(this.hearing.elapsed)) {
      if (!expiries.get(host)?.push(command)) expiries.set(host, [command]);
    }
    for (const [host, commands] of expiries) this.proposeIfIdle(host, commands);
  }

  notice(change: Change, now: number): void {
    if (change.kind === 'cluster') this.noticeRoot(change.before, change.after, now);
    if (change.kind === 'host') this.noticeHost(change.before, change.after, now);
    if (change.kind === 'instance') this.noticeInstance(change.before, change.after, now);
    const reordered = hostsToReorder(this.cluster, change);
    for (const host of reordered) this.toOrder.change(host);
    for (const host of reordered.concat(hostsStirredBy(this.cluster, change)))
      this.contacts.get(host)?.stir(endOf(this.cluster));
  }

  /** Call it when the cluster shows the proposal's outcome, or that outcome cannot be known. */
  settle({ host, commands, from }: Proposal, replies: readonly Reply[]): void {
    this.proposing.delete(host);
    const contact = host === null ? undefined : this.contacts.get(host);
    if (host === null || !contact || !from) return;
    this.toOrder.answer(host);
    const reported = this.hostNamed(host);
    if (reported && wantsLease(from)) this.leases.askAgain(reported, from);
    if (replies.some(({ outcome }) => outcome === 'unknown') && !this.unread.has(host)) this.unread.set(host, from);
    const strays = commands.flatMap((command, index) => {
      const reply = replies[index];
      const isStray = command.type === 'AdoptRun' && reply?.outcome === 'refused' && reply.refusal.code === 'conflict';
      return isStray ? [[command.report.run, command.instance] as const] : [];
    });
    if (strays.length > 0) contact.strays = new Map([...contact.strays, ...strays]);
  }

  /** Given the time, a burst of changes leaves some hosts' orders for later, by when they may have changed again. */
  drain(pacedAt?: number): MonitorOutput[] {
    for (const [name, heartbeat] of this.unread) if (!this.proposing.has(name)) this.read(name, heartbeat);
    for (const name of this.toOrder.take(pacedAt)) this.order(name);
    if (this.leases.beginConfirming()) this.outputs.push({ kind: 'confirm' });
    const { outputs } = this;
    this.outputs = [];
    return outputs;
  }

  private read(name: string, heartbeat: Heartbeat): void {
    this.unread.delete(name);
    const host = this.hostNamed(name);
    const contact = this.contacts.get(name);
    const commands = host && contact ? reconcile(this.cluster, host, heartbeat, contact.strays) : [];
    if (commands.length === 0) return contact?.foundNoNewsIn(heartbeat);
    this.propose({ host: name, commands, from: heartbeat });
    // The orders that answer it are about to change, and go out when it settles.
    this.toOrder.forget(name);
  }

  private order(name: string): void {
    const host = this.hostNamed(name);
    // Orders name the agent that they are for, so a host gets none until this monitor has heard it.
    const contact = this.contacts.get(name);
    const boot = contact?.sequence.boot;
    if (!host || !contact || boot === undefined) return;
    const { lease, slot } = this.leases.termsFor(host, boot);
    const whole = contact.isCalm ? null : this.wholeOrdersFor(host, contact, this.leases.mayStartRuns(name, boot));
    if (whole === undefined) return;
    const orders = whole
      ? Object.assign(whole, { boot, heard: contact.wholeSeq, lease, slot })
      : briefOrdersFor(this.cluster, boot, lease);
    this.outputs.push({ kind: 'orders', host: name, orders });
  }

  /** Null if it has them already, and undefined if there are none to give yet. */
  private wholeOrdersFor(host: Host, contact: Contact, mayStart: boolean): Orders | null | undefined {
    if (this.rollCall.concerns(host)) return this.rollCall.ordersFor(host);
    const orders = ordersFor(this.cluster, host, contact.strays, mayStart);
    return !mayStart || contact.lacks(orders) ? orders : null;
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

  private noticeRoot(before: Root | undefined, { settings, storage, generation, recovering }: Root, now: number): void {
    if (before && before.generation !== generation) this.rollCall.begin(this.hearing.stamp(now));
    // No host has had orders meanwhile, so each deadline gets its whole length again.
    const hasRecovered = !!before?.recovering && !recovering;
    if (hasRecovered) this.deadlines.armAll(this.hearing.stamp(now));
    const isNewPace = before?.settings.heartbeatMs !== settings.heartbeatMs;
    // Hosts keep to the old pace until they hear of the new one.
    if (isNewPace) this.hearing.restart();
    if (isNewPace || hasRecovered || before.settings.leaseMs !== settings.leaseMs || before.storage !== storage)
      for (const name of this.contacts.keys()) this.toOrder.change(name);
  }

  private noticeInstance(before: Instance | undefined, after: Instance, now: number): void {
    this.deadlines.arm(before, after, this.hearing.stamp(now));
    if (before?.migration && !after.migration) this.sidelights.forgetProgress(before.migration.target.id);
    const changed = ORDERED.filter((part) => before?.[part] !== after[part]);
    if (changed.length === 0) return;
    if (changed.length === 1 && before?.state === 'pending' && after.run)
      return this.toOrder.giveNew(after.run.host, now);
    for (const host of [...(before ? hostsOf(before) : []), ...hostsOf(after)]) this.toOrder.change(host);
  }

  private noticeHost(before: Host | undefined, host: Host, now: number): void {
    if (host.liveness === 'up' && !host.removed) this.silence.watch(host.name, now);
    else this.silence.forget(host.name);
    this.fences.notice(host);
    if (host.removed) {
      this.contacts.delete(host.name);
      this.leases.forget(host.name);
    } else if (before && before.purge !== host.purge) this.toOrder.change(host.name);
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

  /** Subjects, unlike names, tell letter case apart. */
  private hostNamed(name: string): Host | undefined {
    return this.cluster.hosts.named(name).find((host) => host.name === name);
  }
}
