// What one host makes of its orders. It is level-triggered: orders say all that should be there and a heartbeat says
// all that is, so either may be lost, doubled or late. It never touches a run that its orders do not name.
import { endsRun, PROTOCOL } from '#libs/domain';
import { isOlder, type Seen } from '../protocol/fields';
import type { OutgoingHeartbeat } from '../protocol/heartbeat';
import type { Orders, RunOrder, RunSpec } from '../protocol/orders';
import type { GuestStatus, Run } from './guest';

export type HostDescription = Omit<OutgoingHeartbeat, 'protocol' | 'seq' | 'seen' | 'runs' | 'purged'>;

export type AgentAction = Readonly<
  { do: 'start'; run: Run } | { do: 'shutdown' | 'kill' | 'forget'; run: string } | { do: 'purge'; disk: string }
>;

type Tracked = {
  readonly instance: string;
  /** Described in heartbeats while the orders do not name the run, so that it can be adopted. */
  readonly spec: RunSpec | undefined;
  status: GuestStatus;
  booted: boolean;
  told: 'shutdown' | 'kill' | null;
};

type ReportedRun = OutgoingHeartbeat['runs'][number];

export class Agent {
  private readonly runs = new Map<string, Tracked>();
  private readonly purges = new Map<string, 'begun' | 'done'>();
  private named: ReadonlySet<string> = new Set();
  private seq = 0;
  /** Something has changed since the last heartbeat. */
  hasNews = true;

  constructor(
    private readonly description: HostDescription,
    private seen: Seen | null,
    found: readonly (Run & { status: GuestStatus })[],
  ) {
    for (const { run, instance, spec, status } of found) this.track(run, instance, status, spec);
  }

  accepts(orders: Orders): boolean {
    return orders.protocol === PROTOCOL && !(this.seen && isOlder(orders, this.seen));
  }

  /** Call it for orders that it accepts, once their position is stored: an older set must never start a run again. */
  obey(orders: Orders): AgentAction[] {
    this.seen = { generation: orders.generation, position: orders.position };
    this.named = new Set(orders.runs.map(({ run }) => run));
    const actions = orders.runs.flatMap((order) => this.follow(order) ?? []);
    for (const [run, { status }] of this.runs) {
      if (this.named.has(run) || !endsRun(status)) continue;
      this.runs.delete(run);
      actions.push({ do: 'forget', run });
    }
    return [...actions, ...this.beginPurges(orders.purge ?? [])];
  }

  observe(run: string, status: GuestStatus): void {
    const tracked = this.runs.get(run);
    if (!tracked || endsRun(tracked.status)) return;
    tracked.status = status;
    tracked.booted ||= hasBooted(status);
    this.hasNews = true;
  }

  /** A purge that failed is begun again with the next orders. */
  endPurge(disk: string, succeeded: boolean): void {
    if (succeeded && this.purges.has(disk)) this.purges.set(disk, 'done');
    else this.purges.delete(disk);
    this.hasNews ||= succeeded;
  }

  heartbeat(): OutgoingHeartbeat {
    this.seq += 1;
    this.hasNews = false;
    return {
      protocol: PROTOCOL,
      seq: this.seq,
      seen: this.seen,
      runs: Array.from(this.runs, ([run, tracked]) => report(run, tracked, this.named.has(run))),
      purged: [...this.purges].flatMap(([disk, progress]) => (progress === 'done' ? disk : [])),
      ...this.description,
    };
  }

  private follow({ run, instance, want, spec }: RunOrder): AgentAction | undefined {
    const tracked = this.runs.get(run);
    const ending = want === 'gone' ? 'kill' : want === 'shutdown' ? 'shutdown' : null;
    if (!tracked) {
      if (ending) this.track(run, instance, { state: 'exited' });
      else if (spec) this.track(run, instance, { state: 'starting' }, spec);
      // A simulated host keeps no records, so it takes the orders' word for the guests that outlived its agent.
      else if (this.description.accelerator === 'simulated')
        this.track(run, instance, { state: 'running', forwards: [] });
      return spec && !ending ? { do: 'start', run: { run, instance, spec } } : undefined;
    }
    if (!ending || endsRun(tracked.status) || tracked.told === ending || tracked.told === 'kill') return undefined;
    tracked.told = ending;
    return { do: ending, run };
  }

  private track(run: string, instance: string, status: GuestStatus, spec?: RunSpec): void {
    this.runs.set(run, { instance, spec, status, booted: hasBooted(status), told: null });
    this.hasNews = true;
  }

  private beginPurges(disks: readonly string[]): AgentAction[] {
    const wanted = new Set(disks);
    for (const disk of this.purges.keys()) if (!wanted.has(disk)) this.purges.delete(disk);
    const fresh = disks.filter((disk) => !this.purges.has(disk));
    for (const disk of fresh) this.purges.set(disk, 'begun');
    return fresh.map((disk) => ({ do: 'purge', disk }));
  }
}

const hasBooted = (status: GuestStatus): boolean =>
  status.state === 'running' || (status.state === 'failed' && status.booted);

function report(run: string, { instance, spec, status, booted }: Tracked, isNamed: boolean): ReportedRun {
  const reported: ReportedRun = { run, instance, state: status.state };
  if (status.state === 'running' && status.forwards.length > 0) reported.forwards = [...status.forwards];
  if (status.state === 'failed') reported.reason = status.reason;
  if (endsRun(status)) reported.booted = booted;
  else if (spec && !isNamed) {
    const { name, cores, memoryMiB, driver, image, disks } = spec;
    reported.guest = { name, cores, memoryMiB, driver, imageDigest: image?.digest, storage: disks[0]?.storage };
  }
  return reported;
}
