import { Injectable } from '@nestjs/common';
import { Platform } from '#libs/bus';
import { HEADERS, isoTime, type MomentView, POSITION_OR_TIME_FORMS, readPositionOrTime } from '#libs/contract';
import { Cluster, type Head } from '#libs/domain';
import { headAtPosition, headAtTime, PastClusters, RecentClusters } from '#libs/event-log';
import { confinedProjectOf } from '../access/caller';
import { ApiProblem, invalid } from '../http/problems';
import { type Exchange, hangUpSignal } from '../http/serve';
import { withPostgresTimeout, ClusterReader } from './cluster-reader';
import { EMPTY_REPORT } from './monitor-reports';
import { type Reports, Views } from './views';

export type Moment = Readonly<{ head: Head; at: MomentView }>;

/** The cluster at some moment, and how to show it. */
export type ClusterAsOf = Readonly<{ cluster: Cluster; views: Views }>;

const MAX_WAITING = 32;

/** Another gateway may have named a position that this one is about to reach. */
const CATCH_UP_MS = 1000;

/** Heartbeats are not events, so nothing is known of them in the past. */
const NO_HEARTBEATS: Reports = {
  latest: EMPTY_REPORT,
  monitorIsHeard: true,
  fenceOf: () => null,
  isOverdue: () => false,
  progressOf: () => undefined,
};

const withViews = (cluster: Cluster): ClusterAsOf => ({ cluster, views: new Views({ cluster }, NO_HEARTBEATS) });

@Injectable()
export class Timeline {
  private readonly past: PastClusters;
  private readonly recent: RecentClusters;
  private waiting = 0;

  constructor(
    private readonly platform: Platform,
    private readonly reader: ClusterReader,
    private readonly views: Views,
  ) {
    this.past = new PastClusters(platform.database, () => reader.cluster);
    this.recent = new RecentClusters(platform.replica);
  }

  /** Answers as of `?at`, and says which moment that is. Without it, the answer is of the present. */
  async asOf<Body extends object>(
    input: Exchange & Readonly<{ query: Readonly<{ at?: string }> }>,
    read: (then: ClusterAsOf) => Body | Promise<Body>,
  ): Promise<Body> {
    if (input.query.at === undefined) return read({ cluster: this.reader.cluster, views: this.views });
    const { head, at } = await this.find(input.query.at, 'at');
    try {
      return Object.assign(await read(await this.clusterAt(head, input)), { at });
    } catch (error) {
      if (!(error instanceof ApiProblem && error.code === 'not-found')) throw error;
      throw new ApiProblem('not-found', `${error.message} as of ${at.time} (position ${at.position})`, error.field);
    }
  }

  /**
   * Shows the answer to a command that ended at `position`. With an idempotency key, that is from the cluster as the command
   * left it, so that a retry gets the same. `show` must not keep that cluster.
   */
  async afterCommand<View>(position: number, exchange: Exchange, show: (then: ClusterAsOf) => View): Promise<View> {
    if (exchange.request.headers[HEADERS.idempotencyKey] === undefined)
      return show({ cluster: this.reader.cluster, views: this.views });
    const recent = this.recent.at(position);
    if (recent) return show(withViews(recent));
    const head = await withPostgresTimeout(headAtPosition(this.platform.database, position));
    return show(await this.clusterAt(head, exchange));
  }

  async find(text: string, field: string, now = this.platform.now()): Promise<Moment> {
    const { database, replica } = this.platform;
    const point = readPositionOrTime(text, now);
    if (!point) throw invalid(field, `must be ${POSITION_OR_TIME_FORMS}`);
    if ('ms' in point) {
      const present = replica.cluster.head;
      // The log may have grown since `now` was read.
      const ms = point.ms < now ? point.ms : Math.max(now, present.at);
      const head = ms >= present.at ? present : await withPostgresTimeout(headAtTime(database, ms, present.position));
      return { head, at: { position: head.position, time: isoTime(ms) } };
    }
    if (!(await replica.reach(point.position, CATCH_UP_MS)))
      throw invalid(field, `is past the end of the log, which is at ${replica.cluster.position}`);
    const head = await withPostgresTimeout(headAtPosition(database, point.position));
    const time = isoTime(Math.max(head.at, replica.cluster.root.createdAt - 1));
    return { head, at: { position: head.position, time } };
  }

  async clusterAt(head: Head, exchange: Exchange): Promise<ClusterAsOf> {
    if (head.position < (confinedProjectOf(exchange.request.caller)?.serial ?? 0)) return withViews(new Cluster());
    if (this.waiting >= MAX_WAITING)
      throw new ApiProblem('too-many-requests', `${MAX_WAITING} questions about the past are waiting already`);
    const hangUp = hangUpSignal(exchange);
    this.waiting += 1;
    try {
      return withViews(await this.reader.onceProjected(() => this.past.at(head, hangUp)));
    } finally {
      this.waiting -= 1;
    }
  }
}
