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
import { type Heartbeat, type Orders, pulseLagMs, readHeartbeat, type ShortOrders } from '../protocol';
import type { FenceOutcome, FenceStep } from './fencing/fence';
import { Fences } from './fencing/fences';
import { Leases, wantsLease } from './fencing/leases';
import { AgentSession } from './heartbeats/agent-session';
import { type Dropped, HeartbeatDiagnostics } from './heartbeats/diagnostics';
import { ProgressTracker } from './heartbeats/progress';
import { reconcile } from './heartbeats/reconcile';
import { Dispatcher } from './orders/dispatcher';
import { shortOrdersFor } from './orders/orders';
import { RollCall } from './recovery/roll-call';
import { Deadlines } from './timers/deadlines';
import { JobDeadlines } from './timers/job-deadlines';
import { ListeningClock } from './timers/listening-clock';
import { Silence } from './timers/silence';

export type { Dropped, FenceOutcome, FenceStep };
export { TICK_MS } from './timers/listening-clock';

/** `host` is null for what concerns no host. Each must be settled. */
export type Proposal = Readonly<{ host: string | null; commands: readonly Command[]; from?: Heartbeat }>;

export type MonitorOutput = Readonly<
  | { kind: 'orders'; host: string; orders: Orders | ShortOrders }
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
  private readonly clock: ListeningClock;
  private readonly silence: Silence;
  private readonly deadlines = new Deadlines(this.cluster);
  private readonly jobDeadlines = new JobDeadlines(this.cluster);
  private readonly progress = new ProgressTracker(this.cluster);
  private readonly rollCall = new RollCall(this.cluster);
  private readonly leases = new Leases(this.cluster);
  private readonly fences: Fences;
  private readonly diagnostics = new HeartbeatDiagnostics(this.cluster);
  private readonly sessions = new Map<string, AgentSession>();
  private readonly dispatcher = new Dispatcher(this.cluster, this.sessions, this.leases, this.rollCall);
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
    this.clock = new ListeningClock(now);
    this.silence = new Silence(this.clock);
    this.fences = new Fences(cluster, this.leases, canPowerOff);
    for (const host of cluster.hosts.values()) if (host.liveness === 'up') this.silence.watch(host.name, now);
    this.armDeadlines(0);
  }

  get liveness(): Omit<Liveness, 'storageFault'> {
    return { overdue: this.overdue, fences: this.fences.waits, work: this.progress.shown, ...this.diagnostics.shown };
  }

  get hasOrdersLeft(): boolean {
    return this.dispatcher.queue.isBehind;
  }

  /** Says why, if the message is dropped. */
  hear(name: string, received: unknown, now: number, answersProbe = false): Dropped | undefined {
    const host = hostNamed(this.cluster, name);
    if (!host) return this.hearUnregistered(name, received);
    const session = this.sessions.get(name) ?? new AgentSession(host.serial, endOf(this.cluster));
    const message = readHeartbeat(received);
    if (!message) return this.diagnostics.drop('malformed');
    const heartbeat = 'same' in message ? session.expand(message) : message;
    if (!heartbeat) {
      const orders = { ...shortOrdersFor(this.cluster, message.boot), resend: true };
      return void this.outputs.push({ kind: 'orders', host: name, orders });
    }
    this.sessions.set(name, session);
    if (session.sequence.admits(heartbeat, answersProbe)) {
      session.heard(heartbeat, heartbeat !== message, this.clock.stamp(now));
      this.take(host, heartbeat, session.inSync, now);
    } else if (heartbeat.boot !== session.sequence.boot) this.noteSecondAgent(host, now);
    return undefined;
  }

  private take(host: Host, heartbeat: Heartbeat, inSync: boolean, now: number): void {
    const { name } = host;
    if (!inSync) {
      this.diagnostics.noteProgress(name, heartbeat);
      for (const advance of this.progress.hear(name, heartbeat)) {
        if ('job' in advance) this.jobDeadlines.putOff(advance.job, this.clock.stamp(now));
        else this.deadlines.putOff(advance.instance, this.clock.stamp(now));
      }
    }
    this.silence.heard(name, now);
    this.rollCall.hear(host, heartbeat);
    // Either this replica lags or the log has lost events, and Postgres will tell which.
    const isAhead = this.isAhead(heartbeat);
    if (isAhead) this.unconfirmed.add(heartbeat);
    else if (!inSync) this.unread.set(name, heartbeat);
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
      else if (this.sessions.get(host)?.sequence.isNewest(heartbeat)) this.unread.set(host, heartbeat);
    }
  }

  fenceStepEnded(step: FenceStep, outcome: FenceOutcome, now: number): void {
    this.fences.stepEnded(step, outcome, now);
  }

  probeEnded(host: string, now: number): void {
    this.silence.probeEnded(host, now);
  }

  /** The connection was lost or has dropped a message. */
  connectionInterrupted(): void {
    this.clock.restart();
  }

  /** One of this monitor's own echoes has come back, which is what moves its timers. */
  echo(sentAt: number, now: number): void {
    this.clock.echo(sentAt, now);
    const { overdue, toProbe, lost } = this.silence.check(this.cluster.settings);
    this.overdue = overdue;
    this.diagnostics.forgetSilentSecondAgents(now);
    for (const host of toProbe) this.outputs.push({ kind: 'probe', host });
    for (const name of lost) {
      const host = hostNamed(this.cluster, name);
      if (host) this.proposeIfIdle(name, [{ type: 'MarkHostDown', host: host.id, epoch: host.epoch }]);
    }
    if (!this.cluster.root.recovering) this.runTimers(now);
    else if (this.rollCall.isComplete(this.clock.elapsed)) this.proposeIfIdle(null, [{ type: 'EndRecovery' }]);
  }

  private runTimers(now: number): void {
    const { steps, conclusions } = this.fences.advance(now, this.overdue, (host) => this.isSilent(host));
    for (const step of steps) this.outputs.push({ kind: 'fence', step });
    for (const [host, command] of conclusions) this.proposeIfIdle(host, [command]);
    for (const timers of [this.deadlines, this.jobDeadlines])
      for (const [host, commands] of timers.due(this.clock.elapsed)) this.proposeIfIdle(host, commands);
  }

  private armDeadlines(stamp: number): void {
    this.deadlines.armAll(stamp);
    this.jobDeadlines.armAll(stamp);
  }

  notice(change: Change, now: number): void {
    if (change.kind === 'cluster') this.noticeRoot(change.before, change.after, now);
    if (change.kind === 'host') this.noticeHost(change.after, now);
    if (change.kind === 'instance') this.noticeInstance(change.before, change.after, now);
    if (change.kind === 'job') this.jobDeadlines.notice(change.after, this.clock.stamp(now));
    this.dispatcher.notice(change, now);
  }

  /** Call it when the cluster shows the proposal's outcome, or that outcome cannot be known. */
  settle({ host, commands, from }: Proposal, replies: readonly Reply[]): void {
    this.proposing.delete(host);
    const session = host === null ? undefined : this.sessions.get(host);
    if (host === null || !session || !from) return;
    this.dispatcher.queue.answer(host);
    const reported = hostNamed(this.cluster, host);
    if (reported && wantsLease(from)) this.leases.askAgain(reported, from);
    if (replies.some(({ outcome }) => outcome === 'unknown') && !this.unread.has(host)) this.unread.set(host, from);
    session.noteStrays(commands, replies);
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
    const session = this.sessions.get(name);
    const commands = host && session ? reconcile(this.cluster, host, heartbeat, session.strays) : [];
    if (commands.length === 0) return session?.foundNoNewsIn(heartbeat);
    this.propose({ host: name, commands, from: heartbeat });
    // The orders that answer it are about to change, and go out when it settles.
    this.dispatcher.queue.forget(name);
  }

  private isAhead({ seen }: Heartbeat): boolean {
    return !!seen && isOlder(endOf(this.cluster), seen);
  }

  private hearUnregistered(name: string, received: unknown): Dropped {
    const seen = this.cluster.root.pastGenerations.length > 0 && readHeartbeat(received)?.seen;
    if (seen && hasSeenLostEvents(this.cluster, seen)) this.proposeIfIdle(name, [{ type: 'RecallHost', name, seen }]);
    return this.diagnostics.drop('unregistered');
  }

  private noteSecondAgent({ name, liveness }: Host, now: number): void {
    this.diagnostics.noteSecondAgent(name, now);
    // Only a probe's answer puts a displaced agent back, and a host that is not up is probed for no other cause.
    if (liveness !== 'up' && this.isSilent(name)) this.outputs.push({ kind: 'probe', host: name });
  }

  private noticeRoot(before: Root | undefined, { settings, generation, recovering }: Root, now: number): void {
    if (before && before.generation !== generation) this.rollCall.begin(this.clock.stamp(now));
    // No host has had orders meanwhile, so each deadline gets its whole length again.
    if (before?.recovering && !recovering) this.armDeadlines(this.clock.stamp(now));
    // Hosts keep to the old pace until they hear of the new one.
    if (before?.settings.heartbeatMs !== settings.heartbeatMs) this.clock.restart();
  }

  private noticeInstance(before: Instance | undefined, after: Instance, now: number): void {
    this.deadlines.arm(before, after, this.clock.stamp(now));
    if (before?.migration && !after.migration) this.diagnostics.forgetProgress(before.migration.target.id);
  }

  private noticeHost(host: Host, now: number): void {
    if (host.liveness === 'up' && !host.removed) this.silence.watch(host.name, now);
    else this.silence.forget(host.name);
    if (host.liveness !== 'up' || host.removed) this.progress.forget(host.name);
    this.fences.notice(host);
    if (host.removed) {
      this.sessions.delete(host.name);
      this.leases.forget(host.name);
    }
  }

  private isSilent(host: string): boolean {
    const { elapsed, resumedAt } = this.clock;
    const { settings } = this.cluster;
    // Any sooner, a pulse could still show an agent that has just stopped as alive, and so as cut off.
    const enoughMs = Math.max(settings.hostTimeoutMs, pulseLagMs(settings));
    return elapsed - Math.max(this.sessions.get(host)?.heardAt ?? 0, resumedAt) >= enoughMs;
  }

  private proposeIfIdle(host: string | null, commands: readonly Command[]): void {
    if (!this.proposing.has(host) && (host === null || !this.unread.has(host))) this.propose({ host, commands });
  }

  private propose(proposal: Proposal): void {
    this.proposing.add(proposal.host);
    this.outputs.push({ kind: 'propose', proposal });
  }
}
