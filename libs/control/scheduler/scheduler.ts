// Proposes a host for whatever awaits one. It only proposes: the manager checks each placement against the true state,
// so a scheduler that lags, or a second one, does no harm. Everything here is rebuilt from the cluster at start.
import { Heap } from 'mnemonist';
import {
  awaitsHost,
  type Change,
  type Cluster,
  type Command,
  countsSpace,
  demandOf,
  hostNamed,
  hostsOf,
  type Instance,
  preferenceOf,
  reservationOf,
  roomOf,
  siblingKeyOf,
  siblingTallyOf,
} from '#libs/domain';
import { Fleet, occupy } from '#libs/placement';
import type { Proposer } from '../proposer';
import { type Line, WaitingList } from './waiting-list';

type Placement = Command<'PlaceInstance'>;

/** A line, and how far into it this plan has come. */
type Cursor = Readonly<{ line: Line; rest: Iterator<Instance, undefined>; next: Instance }>;

/** A longer plan would keep a newcomer of higher priority waiting. */
const MAX_PLAN = 5000;

const byUrgency = (a: Cursor, b: Cursor): number => b.line.priority - a.line.priority || a.next.serial - b.next.serial;

export class Scheduler implements Proposer {
  private readonly fleet = new Fleet();
  private readonly waiting = new WaitingList();
  /** Hosts to read again before the next plan, and whether each may have more to offer than before. */
  private readonly touched = new Map<string, boolean>();
  private isSharedSpaceTouched = false;
  private lastPlan: readonly Placement[] = [];

  constructor(private readonly cluster: Cluster) {
    this.touchAll();
    for (const instance of cluster.instances.values())
      if (awaitsHost(instance)) this.waiting.put(instance, demandOf(cluster, instance));
  }

  get waitingCount(): number {
    return this.waiting.size;
  }

  notice(change: Change): void {
    if (change.kind === 'cluster' || change.kind === 'pool') this.touchAll();
    if (change.kind === 'volume') this.noticeVolume(change);
    if (change.kind === 'host') {
      const formerSharers = change.before ? this.cluster.hosts.sharingPortsWith(change.before) : [];
      for (const host of [change.after.name, ...formerSharers]) this.touch(host, true);
    }
    if (change.kind !== 'instance') return;
    const { before, after } = change;
    if (awaitsHost(after)) this.waiting.put(after, demandOf(this.cluster, after));
    else this.waiting.delete(after.id);
    if (before && (before.migration !== after.migration || before.remnants !== after.remnants)) {
      for (const host of [...hostsOf(before), ...hostsOf(after)]) this.touch(host, true);
    }
    const hasForwards = before?.run?.forwards.length || after.run?.forwards.length;
    if (before?.run?.id === after.run?.id && !hasForwards) return;
    if (before?.run) this.touch(before.run.host, true);
    if (after.run) this.touch(after.run.host, false);
  }

  plan(): readonly Placement[] {
    if (this.cluster.root.recovering) return [];
    this.catchUp();
    const plan: Placement[] = [];
    const siblings = siblingTallyOf(this.cluster);
    const cursors = new Heap<Cursor>(byUrgency);
    const advance = (line: Line, rest: Cursor['rest']): void => {
      const next = rest.next().value;
      if (next) cursors.push({ line, rest, next });
    };
    for (const line of this.waiting.awake) advance(line, line.waiting.values());
    for (let cursor = cursors.pop(); cursor && plan.length < MAX_PLAN; cursor = cursors.pop()) {
      const { line, rest, next } = cursor;
      const siblingKey = siblingKeyOf(next);
      const room = this.fleet.choose(line.demand, preferenceOf(this.cluster, next, siblings.of(siblingKey)));
      if (room) {
        siblings.add(siblingKey, room.name);
        this.fleet.set(room.name, occupy(room, line.demand));
        plan.push({ type: 'PlaceInstance', instance: next.id, host: room.name });
        advance(line, rest);
      } else this.waiting.sleep(line);
    }
    this.lastPlan = plan;
    return plan;
  }

  /** An instance's volumes are logged after it. */
  private noticeVolume({ before, after }: Change<'volume'>): void {
    const instance = this.cluster.instances.get(after.instance ?? '');
    if (instance && awaitsHost(instance)) this.waiting.put(instance, demandOf(this.cluster, instance));
    if (reservationOf(before) === reservationOf(after)) return;
    for (const place of [before, before?.movingTo, after, after.movingTo]) {
      if (place?.host) this.touch(place.host, true);
      else if (place && this.cluster.pools.isShared(place.pool)) this.isSharedSpaceTouched = true;
    }
  }

  /** Replaces what the last plan assumed with what happened. */
  private catchUp(): void {
    if (this.isSharedSpaceTouched)
      for (const host of this.cluster.hosts.values()) if (countsSpace(host)) this.touch(host.name, true);
    this.isSharedSpaceTouched = false;
    for (const { instance, host } of this.lastPlan) {
      const fellThrough = this.cluster.instances.get(instance)?.run?.host !== host;
      this.touch(host, fellThrough);
      if (fellThrough) this.waiting.wakeLineOf(instance);
    }
    for (const [name, mayOfferMore] of [...this.touched]) {
      const host = hostNamed(this.cluster, name);
      for (const other of host ? this.cluster.hosts.sharingPortsWith(host) : []) this.touch(other, mayOfferMore);
    }
    for (const [name, mayOfferMore] of this.touched) {
      const host = hostNamed(this.cluster, name);
      const room = host && roomOf(this.cluster, host);
      this.fleet.set(name, room);
      if (room && mayOfferMore) this.waiting.wakeFor(room);
    }
    this.touched.clear();
  }

  private touch(host: string, mayOfferMore: boolean): void {
    this.touched.set(host, mayOfferMore || this.touched.get(host) === true);
  }

  private touchAll(): void {
    for (const { name } of this.cluster.hosts.values()) this.touch(name, true);
  }
}
