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
  endsRun,
  hasSeenLostEvents,
  type Host,
  hostsOf,
  type Instance,
  isOlder,
  type Root,
} from '#libs/domain';
import type { Liveness, Reply } from '../messages';
import { type Heartbeat, heartbeatSchema } from '../protocol/heartbeat';
import type { Orders } from '../protocol/orders';
import { pulseLagMs } from '../protocol/slot';
import { Deadlines } from './deadlines';
import type { FenceOutcome, FenceStep } from './fence';
import { Fences } from './fences';
import { Hearing } from './hearing';
import { Leases, wantsLease } from './leases';
import { ordersFor } from './orders';
import { reconcile } from './reconcile';
import { RollCall } from './roll-call';
import { Sequence } from './sequence';
import { Silence } from './silence';
import { hostsToReorder } from './unit-orders';

export type { FenceOutcome, FenceStep };
export { TICK_MS } from './hearing';

/** `host` is null for what concerns no host. Each must be settled. */
export type Proposal = Readonly<{ host: string | null; commands: readonly Command[]; from?: Heartbeat }>;

export type MonitorOutput = Readonly<
  | { kind: 'orders'; host: string; orders: Orders }
  | { kind: 'probe'; host: string }
  | { kind: 'propose'; proposal: Proposal }
  /** Bring the cluster up to all that Postgres has now, and tell `confirmed`. */
  | { kind: 'confirm' }
  /** Make the host's slot, if it has none. */
  | { kind: 'open-slot'; host: Host }
  | { kind: 'fence'; step: FenceStep }
>;

export type Dropped = 'malformed' | 'unregistered';

type Contact = { readonly sequence: Sequence; strays: ReadonlyMap<string, string>; heardAt: number };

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
  private readonly rollCall: RollCall;
  private readonly leases: Leases;
  private readonly fences: Fences;
  private readonly contacts = new Map<string, Contact>();
  private readonly unread = new Map<string, Heartbeat>();
  private readonly unconfirmed = new WeakSet<Heartbeat>();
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
    { canPowerOff }: Readonly<{ canPowerOff: boolean }> = { canPowerOff: false },
  ) {
    this.hearing = new Hearing(now);
    this.silence = new Silence(this.hearing);
    this.deadlines = new Deadlines(cluster);
    this.rollCall = new RollCall(cluster);
    this.leases = new Leases(cluster);
    this.fences = new Fences(cluster, this.leases, canPowerOff);
    for (const host of cluster.hosts.values()) if (host.liveness === 'up') this.silence.watch(host.name, now);
    this.deadlines.armAll(0);
  }

  get liveness(): Omit<Liveness, 'storageFault'> {
    const contested = [...this.rivals].flatMap(([host, { since, until }]) => (until - since >= CONTEST_MS ? host : []));
    return {
      overdue: this.overdue,
      contested,
      fences: this.fences.waits,
      progress: Object.fromEntries(this.progress),
      dropped: { ...this.dropped },
    };
  }

  /** Says why, if the message is dropped. */
  hear(name: string, message: unknown, now: number, answersProbe = false): Dropped | undefined {
    const host = this.hostNamed(name);
    if (!host) return this.hearStranger(name, message);
    const { data: heartbeat } = heartbeatSchema.safeParse(message);
    if (!heartbeat) return this.drop('malformed');
    const contact = this.contacts.get(name) ?? { sequence: new Sequence(), strays: NO_STRAYS, heardAt: 0 };
    this.contacts.set(name, contact);
    if (!contact.sequence.admits(heartbeat, answersProbe)) {
      if (heartbeat.boot !== contact.sequence.boot) this.noteRival(host, now);
      return undefined;
    }
    this.noteProgress(name, heartbeat);
    contact.strays = stillLive(contact.strays, heartbeat);
    contact.heardAt = this.hearing.stamp(now);
    this.silence.heard(name, now);
    this.rollCall.hear(host, heartbeat);
    // Either this replica lags or the log has lost events, and Postgres will tell which.
    const isAhead = this.isAhead(heartbeat);
    if (isAhead) this.unconfirmed.add(heartbeat);
    else this.unread.set(name, heartbeat);
    if (isAhead || wantsLease(heartbeat) || !this.leases.mayStartRuns(name, heartbeat.boot))
      this.leases.ask(name, heartbeat, now);
    else this.toOrder.add(name);
    if (heartbeat.fencingFault !== undefined) this.outputs.push({ kind: 'open-slot', host });
    return undefined;
  }

  /** Those that asked are answered either way, but get a lease only if the cluster `isCurrent`. */
  confirmed(isCurrent: boolean): void {
    for (const [host, heartbeat] of this.leases.endConfirming(isCurrent)) {
      this.toOrder.add(host);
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
    const { hostTimeoutMs } = this.cluster.settings;
    for (const [host, { until }] of this.rivals) if (now - until > hostTimeoutMs) this.rivals.delete(host);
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
    for (const host of hostsToReorder(this.cluster, change)) this.toOrder.add(host);
  }

  /** Call it when the cluster shows the proposal's outcome, or that outcome cannot be known. */
  settle({ host, commands, from }: Proposal, replies: readonly Reply[]): void {
    this.proposing.delete(host);
    const contact = host === null ? undefined : this.contacts.get(host);
    if (host === null || !contact || !from) return;
    this.toOrder.add(host);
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
      const { boot } = contact.sequence;
      const orders = this.rollCall.concerns(host)
        ? this.rollCall.ordersFor(host)
        : ordersFor(this.cluster, host, contact.strays, this.leases.mayStartRuns(name, boot));
      if (!orders) continue;
      this.outputs.push({
        kind: 'orders',
        host: name,
        orders: Object.assign(orders, { boot }, this.leases.termsFor(host, boot)),
      });
    }
    this.toOrder.clear();
    if (this.leases.beginConfirming()) this.outputs.push({ kind: 'confirm' });
    const { outputs } = this;
    this.outputs = [];
    return outputs;
  }

  private isAhead({ seen }: Heartbeat): boolean {
    return !!seen && isOlder(endOf(this.cluster), seen);
  }

  private hearStranger(name: string, message: unknown): Dropped {
    const seen = this.cluster.root.pastGenerations.length > 0 && heartbeatSchema.safeParse(message).data?.seen;
    if (seen && hasSeenLostEvents(this.cluster, seen)) this.proposeIfIdle(name, [{ type: 'RecallHost', name, seen }]);
    return this.drop('unregistered');
  }

  private noteRival({ name, liveness }: Host, now: number): void {
    this.rivals.set(name, { since: this.rivals.get(name)?.since ?? now, until: now });
    // Only a probe's answer puts a displaced agent back, and a host that is not up is probed for no other cause.
    if (liveness !== 'up' && this.isSilent(name)) this.outputs.push({ kind: 'probe', host: name });
  }

  private noteProgress(host: string, { runs }: Heartbeat): void {
    for (const { run, transfer } of runs) {
      if (transfer?.percent === undefined) continue;
      const target = this.cluster.instances.on(host).instances.get(run)?.migration?.target;
      if (target?.id === transfer.attempt) this.progress.set(target.id, transfer.percent);
    }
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
      for (const name of this.contacts.keys()) this.toOrder.add(name);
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
    this.fences.notice(host);
    if (host.removed) {
      this.contacts.delete(host.name);
      this.leases.forget(host.name);
    } else if (before && before.purge !== host.purge) this.toOrder.add(host.name);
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
