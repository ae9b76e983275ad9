// What one host makes of its orders. It is level-triggered: orders say all that should be there and a heartbeat says
// all that is, so either may be lost, doubled or late. It never touches a run that its orders do not name.
import {
  type HealthPolicy,
  type DrainCommand,
  type DrainOutcome,
  endsRun,
  isSame,
  type Preferences,
  PROTOCOL,
} from '#libs/domain';
import type { ShortHeartbeat, ShortOrders } from '../protocol/short-forms';
import { isOlder, type Seen } from '../protocol/fields';
import type { OutgoingHeartbeat } from '../protocol/heartbeat';
import type { HookOrder, HookOutcome } from '../protocol/hooks';
import type { DesiredState, Orders, RunOrder } from '../protocol/orders';
import type { RunSpec } from '../protocol/spec';
import { HeartbeatShortener } from './heartbeat-shortener';
import { type DiskJobAction, DiskJobs } from './disk-jobs';
import type { GuestStatus, PollReport, Run } from './guest';
import { desiredStateOf } from './desired-state';
import { Lease } from './lease';
import { specAfter } from './live-change';
import { addRequests, hasBooted, reportOf, type RunRecord } from './report';
import { HealthTracker } from './health-tracker';

export type HostDescription = Omit<
  OutgoingHeartbeat,
  'protocol' | 'seq' | 'seen' | 'runs' | 'jobs' | 'purged' | 'minEpoch'
>;

export type AgentAction =
  | DiskJobAction
  | Readonly<
      { do: 'start'; run: Run } | { do: 'steer'; run: string; desired: DesiredState } | { do: 'forget'; run: string }
    >
  /** Store these with the run, for a later agent. */
  | Readonly<{ do: 'keep'; run: string; preferences: Preferences }>
  /** Check it as `policy` says, while it is running, and tell `checked`; or with null, check it no longer. */
  | Readonly<{ do: 'watch'; run: string; policy: HealthPolicy | null }>
  /** Run these in it in turn, and tell `drained`. */
  | Readonly<{ do: 'drain'; run: string; attempt: string; commands: readonly DrainCommand[] }>
  /** See this hook to its end and tell `hookEnded`; or with null, attend to none. It comes again if its `hold` changes. */
  | Readonly<{ do: 'hook'; run: string; hook: HookOrder | null }>;

type Tracked = RunRecord & { desired?: DesiredState; healthTracker?: HealthTracker; drain?: string; hook?: HookOrder };

/** Keeps a heartbeat inside one message. The rest follow once these have left the orders. */
const HOOK_BUDGET_BYTES = 256 * 1024;

export class Agent {
  /** Something has changed since the last heartbeat. */
  hasNews = true;
  readonly diskJobs = new DiskJobs(() => (this.hasNews = true));
  readonly lease: Lease;
  private readonly runs = new Map<string, Tracked>();
  private named: ReadonlySet<string> = new Set();
  private readonly shortener = new HeartbeatShortener();
  /** As in the last heartbeat, if no orders have come since. */
  private reported: OutgoingHeartbeat['runs'] | undefined;
  private seq = 0;

  constructor(
    private description: HostDescription,
    private seen: Seen | null,
    found: readonly (Run & { status: GuestStatus })[],
  ) {
    this.lease = new Lease(description.boot);
    for (const { run, instance, spec, preferences, status } of found)
      this.track(run, instance, status, spec, preferences);
  }

  /** Orders for another `boot` are for another agent that claims this host, and both must not obey them. */
  accepts(orders: Orders | ShortOrders): boolean {
    const { protocol, boot = this.description.boot } = orders;
    return protocol === PROTOCOL && boot === this.description.boot && !(this.seen && isOlder(orders, this.seen));
  }

  /** Call it for orders that it accepts, once their position is stored: an older set must never start a run again. */
  obey(orders: Orders, now: number): AgentAction[] {
    this.seen = { generation: orders.generation, position: orders.position };
    this.reported = undefined;
    if (orders.heard !== undefined) this.shortener.acknowledged(orders.heard);
    this.named = new Set(orders.runs.map(({ run }) => run));
    const isLeased = this.lease.allowsStart(orders, now);
    const actions = orders.runs.flatMap((order) =>
      this.follow(order, desiredStateOf(order, orders, this.specOf(order.run)), isLeased),
    );
    for (const order of orders.runs)
      actions.push(...this.followHealthPolicy(order, orders.care), ...this.followHook(order));
    for (const [run, { status }] of this.runs) {
      if (this.named.has(run) || !endsRun(status)) continue;
      this.runs.delete(run);
      actions.push({ do: 'forget', run });
    }
    return [...actions, ...this.diskJobs.obey(orders)];
  }

  get runStates(): readonly string[] {
    return this.reports().map(({ state }) => state);
  }

  specOf(run: string): RunSpec | undefined {
    return this.runs.get(run)?.spec;
  }

  observe(run: string, status: GuestStatus): void {
    const tracked = this.runs.get(run);
    if (!tracked || endsRun(tracked.status)) return;
    tracked.status = status;
    const { change } = tracked.desired ?? {};
    const isChanged = 'changed' in status && status.changed?.attempt === change?.attempt && !status.changed?.error;
    if ('spec' in status && status.spec) tracked.spec = status.spec;
    else if (change && isChanged) tracked.spec &&= specAfter(tracked.spec, change);
    tracked.booted ||= hasBooted(status);
    this.hasNews = true;
  }

  polled(run: string, poll: PollReport): void {
    const tracked = this.runs.get(run);
    if (tracked) tracked.poll = poll;
    this.hasNews = true;
  }

  /** `fault` is null if every check of that policy passed. */
  checked(run: string, policyId: string, fault: string | null, now: number): void {
    const tracked = this.runs.get(run);
    const health =
      tracked?.healthTracker?.policy.id === policyId ? tracked.healthTracker.record(fault, now) : undefined;
    if (!tracked || !health || isSame(health, tracked.health)) return;
    tracked.health = health;
    this.hasNews = true;
  }

  drained(run: string, outcome: DrainOutcome): void {
    const tracked = this.runs.get(run);
    if (tracked?.drain !== outcome.attempt) return;
    tracked.drained = outcome;
    this.hasNews = true;
  }

  hookEnded(run: string, outcome: HookOutcome): void {
    const tracked = this.runs.get(run);
    if (tracked?.hook?.hook !== outcome.hook) return;
    tracked.hookOutcome = outcome;
    this.hasNews = true;
  }

  /** It goes out with the next heartbeat. */
  describe(changes: Partial<HostDescription>): void {
    this.description = { ...this.description, ...changes };
  }

  /** A monitor lacks what the short heartbeats of this `boot` stand for. Its orders may well be older than `seen`. */
  resend({ boot }: ShortOrders): void {
    if (boot !== this.description.boot) return;
    this.shortener.resend();
    this.hasNews = true;
  }

  heartbeat(now: number, minEpoch?: number): OutgoingHeartbeat {
    this.seq += 1;
    this.lease.sending(this.seq, now);
    if (this.hasNews || !this.reported) this.reported = this.reports();
    this.hasNews = false;
    const heartbeat = {
      protocol: PROTOCOL,
      seq: this.seq,
      seen: this.seen,
      runs: this.reported,
      jobs: this.diskJobs.endedJobs.map(({ digests, ...job }) => ({ ...job, digests: [...digests] })),
      purged: this.diskJobs.purged,
      minEpoch,
      ...this.description,
    };
    this.shortener.note(heartbeat);
    return heartbeat;
  }

  /** For publishing the heartbeat that it has just made. A probe is answered in full. */
  shorten(heartbeat: OutgoingHeartbeat): OutgoingHeartbeat | ShortHeartbeat {
    return this.shortener.shorten(heartbeat);
  }

  private reports(): OutgoingHeartbeat['runs'] {
    let budgetBytes = HOOK_BUDGET_BYTES;
    const reports = Array.from(this.runs, ([run, tracked]) => {
      const report = reportOf(run, tracked, this.named.has(run));
      if (!tracked.hookOutcome || budgetBytes <= 0) return report;
      budgetBytes -= Buffer.byteLength(JSON.stringify(tracked.hookOutcome));
      return Object.assign(report, { hook: tracked.hookOutcome });
    });
    addRequests(reports, this.runs);
    return reports;
  }

  private followHook({ run, hook }: RunOrder): AgentAction[] {
    const tracked = this.runs.get(run);
    if (!tracked || isSame(tracked.hook, hook)) return [];
    if (tracked.hook?.hook !== hook?.hook) tracked.hookOutcome = undefined;
    tracked.hook = hook;
    return tracked.hookOutcome || endsRun(tracked.status) ? [] : [{ do: 'hook', run, hook: hook ?? null }];
  }

  private follow(
    { run, instance, spec, preferences }: RunOrder,
    desired: DesiredState,
    isLeased: boolean,
  ): AgentAction[] {
    const known = this.runs.get(run);
    if (known) return [...keep(run, known, preferences), ...steer(run, known, desired)];
    if (desired.want === 'gone' || desired.want === 'shutdown') {
      this.track(run, instance, { state: 'exited' });
      return [];
    }
    if (spec?.ha && !isLeased) return [];
    // A simulated host keeps no records, so it takes the orders' word for the guests that outlived its agent.
    if (!spec && this.description.accelerator !== 'simulated') return [];
    const steering = steer(run, this.track(run, instance, { state: 'starting' }, spec, preferences), desired);
    return spec ? [{ do: 'start', run: { run, instance, spec, preferences } }, ...steering] : steering;
  }

  private followHealthPolicy(
    { run, care: id, drain }: RunOrder,
    policies: readonly HealthPolicy[] = [],
  ): AgentAction[] {
    const tracked = this.runs.get(run);
    if (!tracked || endsRun(tracked.status)) return [];
    const policy = policies.find((each) => each.id === id);
    const checked = policy?.checks.length ? policy : null;
    const actions: AgentAction[] = [];
    if (checked?.id !== tracked.healthTracker?.policy.id) {
      tracked.healthTracker = checked ? new HealthTracker(checked) : undefined;
      tracked.health = undefined;
      actions.push({ do: 'watch', run, policy: checked });
    }
    if (policy && drain !== undefined && drain !== tracked.drain) {
      tracked.drain = drain;
      actions.push({ do: 'drain', run, attempt: drain, commands: policy.drains });
    }
    return actions;
  }

  private track(
    run: string,
    instance: string,
    status: GuestStatus,
    spec?: RunSpec,
    preferences?: Preferences,
  ): Tracked {
    const tracked = { instance, spec, preferences, status, booted: hasBooted(status) };
    this.runs.set(run, tracked);
    this.hasNews = true;
    return tracked;
  }
}

function keep(run: string, tracked: Tracked, preferences: Preferences | undefined): AgentAction[] {
  if (!preferences || endsRun(tracked.status) || isSame(tracked.preferences, preferences)) return [];
  tracked.preferences = preferences;
  return [{ do: 'keep', run, preferences }];
}

/** A kill is never taken back. */
function steer(run: string, tracked: Tracked, desired: DesiredState): AgentAction[] {
  if (endsRun(tracked.status) || tracked.desired?.want === 'gone' || isSame(tracked.desired, desired)) return [];
  tracked.desired = desired;
  return [{ do: 'steer', run, desired }];
}
