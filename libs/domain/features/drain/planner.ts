// What a drain can do with each instance on its host. Thousands may wait for months, so no host is looked at here: what
// an instance asks of its next host is worked out once, and `RoomIndex` knows whether any has that.
import type { RoomIndex, Want } from '#libs/placement';
import { type Reason, reasonIn } from '../../basics/reason';
import { isRefused, type RefusedFor } from '../../basics/refusal';
import type { Cluster } from '../../cluster';
import { type Drain, type Host, isShuttingDown } from '../../entities/host/host';
import type { Instance, Run } from '../../entities/instance/instance';
import { Disruptions } from '../groups/disruption';
import { groupOf } from '../groups/find';
import { demandToLeave, whyNowhereElse } from '../migration/plan';
import { roomIndexOf } from '../placement/room-index';
import { failedTargets } from '../runs/end-migration';
import { isHostUp } from '../runs/with-run';
import { isBehind } from '../volumes/disks';
import { staysThroughShutdown } from './shutdown';

/** A drain gives up on an instance after this many of its migrations have failed. */
const MAX_FAILURES = 3;

/** One that is `spared` is not stopped either. */
export type DrainAction = Readonly<
  { is: 'busy' | 'movable' } | { is: 'blocked'; obstacle: Reason | Want; spared?: true }
>;

/** Beside a change to the host or to what is on it, what could let a drain go on. */
export type DrainWaits = Readonly<{ wants: Set<Want>; groups: Set<string> }>;

const BUSY: DrainAction = { is: 'busy' };
const MOVABLE: DrainAction = { is: 'movable' };
const blockedBy = (obstacle: Reason | Want): DrainAction => ({ is: 'blocked', obstacle });

type Cached = Readonly<{ source: Host; networks: number; want: Want | RefusedFor }>;

type Cache = { readonly wants: WeakMap<Instance, Cached>; revision?: number; disruptions?: Disruptions };

const caches = new WeakMap<Cluster, Cache>();

/** Serves one look at one host. */
export class DrainPlanner {
  readonly waitsFor: DrainWaits = { wants: new Set(), groups: new Set() };
  private readonly roomIndex: RoomIndex;
  private readonly wants: Cache['wants'];
  private readonly disruptions: Disruptions;
  private roomIsComing: boolean | undefined;

  constructor(
    private readonly cluster: Cluster,
    private readonly host: Host,
    private readonly drain: Drain,
  ) {
    const cache: Cache = caches.get(cluster) ?? { wants: new WeakMap() };
    const revision = cluster.instances.revision + cluster.hosts.revision + cluster.groups.revision;
    this.roomIndex = roomIndexOf(cluster);
    this.wants = cache.wants;
    this.disruptions = (cache.revision === revision && cache.disruptions) || new Disruptions(cluster);
    caches.set(cluster, Object.assign(cache, { revision, disruptions: this.disruptions }));
  }

  of(instance: Instance): DrainAction {
    const action = this.wayOutOf(instance);
    if (action.is === 'busy' || (action.is === 'blocked' && !this.drain.stop)) return action;
    const objection = this.disruptions.objectionTo(action.is === 'movable' ? 'migrate' : 'stop', instance);
    const group = objection && groupOf(this.cluster, instance);
    if (!objection || !group) return action;
    this.waitsFor.groups.add(group.id);
    return objection.willPass ? BUSY : { is: 'blocked', obstacle: objection.reason, spared: true };
  }

  reasonFor(obstacle: Reason | Want): Reason {
    return 'code' in obstacle ? obstacle : whyNowhereElse(this.roomIndex, obstacle, this.host);
  }

  private wayOutOf(instance: Instance): DrainAction {
    const { run, state } = instance;
    if (!run) return BUSY;
    if (state === 'orphaned' || this.host.liveness !== 'up')
      return blockedBy(reasonIn(instance) ?? { code: 'host-silent', words: state });
    if (state === 'paused') return blockedBy({ code: 'paused' });
    if (isShuttingDown(this.host) && staysThroughShutdown(this.cluster, instance))
      return blockedBy({ code: 'stays-for-shutdown' });
    if (state !== 'running' || instance.job || isBehind(this.cluster, instance)) return BUSY;
    if (this.isGivenUp(run)) return blockedBy({ code: 'migrations-given-up', cause: run.setback ?? null });
    const want = this.wantOf(instance);
    if (isRefused(want)) return blockedBy(want.refusal.reason);
    if (this.roomIndex.hasRoomFor(want)) return MOVABLE;
    this.waitsFor.wants.add(want);
    return this.isRoomComing() ? BUSY : blockedBy(want);
  }

  private isGivenUp(run: Run): boolean {
    const failures = failedTargets(run, this.drain.since).length;
    return failures >= MAX_FAILURES || (failures > 0 && run.evacuations?.cancelled === true);
  }

  private wantOf(instance: Instance): Want | RefusedFor {
    const { cluster, host: source } = this;
    const networks = cluster.networks.revision + cluster.pools.revision;
    const known = this.wants.get(instance);
    if (known?.source === source && known.networks === networks) return known.want;
    const demand = demandToLeave(cluster, instance, source);
    const want = isRefused(demand) ? demand : this.roomIndex.wantOf(demand);
    this.wants.set(instance, { source, networks, want });
    return want;
  }

  /** The target of a failed migration holds its room for a moment more. */
  private isRoomComing(): boolean {
    const { cluster } = this;
    const hasLeftover = ({ remnants }: Instance): boolean => remnants.some(({ host }) => isHostUp(cluster, host));
    return (this.roomIsComing ??= cluster.instances.guestsOn(this.host.name).some(hasLeftover));
  }
}
