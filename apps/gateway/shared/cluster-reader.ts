// Live entities are read from the replica, so those reads go on while Postgres is away. Only the past needs the log.
import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { Platform } from '#libs/bus';
import type { ProjectListQuery, ProjectQuery } from '#libs/contract';
import {
  type Cluster,
  type ClusterEvent,
  DEFAULT_PROJECT,
  type Entities,
  findInstance,
  findProject,
  type Instance,
  type InstanceRef,
  isRefused,
  type Kind,
  notFound,
  type Owner,
  ownerAt,
  type Project,
  type ServiceRef,
} from '#libs/domain';
import {
  type DestroyedFilter,
  destroyedInstances,
  type EventFilter,
  EventReader,
  projectedPosition,
  type Sql,
  withProjections,
} from '#libs/event-log';
import { ApiProblem, orThrow, problemOf } from '../http/problems';

export type RefInput = Readonly<{ ref: string; query: ProjectQuery }>;

type Owned = Readonly<{ project: string }>;

const TIMEOUT_MS = 8000;
const POLL_MS = 100;
const EVENTS_AT_ONCE = 32;

@Injectable()
export class ClusterReader {
  private readonly log: EventReader;

  constructor(private readonly platform: Platform) {
    this.log = new EventReader(platform.database);
  }

  get cluster(): Cluster {
    return this.platform.replica.cluster;
  }

  /** With all that was committed before the call, which only Postgres can vouch for. */
  async latest(): Promise<Cluster> {
    await withPostgresTimeout(this.platform.replica.catchUp());
    return this.cluster;
  }

  projectEntity({ project = DEFAULT_PROJECT }: ProjectQuery): Project {
    const found = findProject(this.cluster, project, 'project');
    const deleted = isRefused(found) ? this.cluster.former.project.matching(project).at(-1) : undefined;
    if (!deleted) return orThrow(found);
    const advice = `One was deleted, whose usage, events and past go by its id, ${deleted.id}`;
    const { refusal } = notFound('project', project, 'project');
    throw problemOf({ ...refusal, detail: `${refusal.detail}. ${advice}` });
  }

  /** For what reads the past. An id may be a deleted project's, and a name means whichever had it in `then`. */
  recordedProject(query: ProjectQuery, then = this.cluster): Owner {
    const { project: ref = DEFAULT_PROJECT } = query;
    return this.cluster.former.project.get(ref) ?? then.projects.matching(ref)[0] ?? this.projectEntity(query);
  }

  /** What the entities of `then` call that project. If it did not exist then, this is a name that none of them has. */
  projectIn(then: Cluster, query: ProjectQuery): string {
    const { id } = this.recordedProject(query, then);
    return then.projects.get(id)?.name ?? `project ${id}`;
  }

  /** Which of the entities of `then` a list is of. */
  listed(query: ProjectListQuery, then = this.cluster): (each: Owned) => boolean {
    if (query.allProjects) return () => true;
    const name = this.projectIn(then, query);
    return ({ project }) => project === name;
  }

  project(query: ProjectQuery): string {
    return this.projectEntity(query).name;
  }

  /** Whether what was made at a position, in a project of that name, was this project's and not a namesake's. */
  belongedTo({ id, name }: Owner, position: number): boolean {
    return ownerAt(this.cluster, 'project', name, position)?.id === id;
  }

  serviceRef({ ref, query }: RefInput): ServiceRef {
    return { project: this.project(query), service: ref };
  }

  instanceRef({ ref, query }: RefInput): InstanceRef {
    return { project: this.project(query), instance: ref };
  }

  instance({ ref, query }: RefInput): Promise<Instance> {
    return this.recordedInstance({ ref, query: { project: this.project(query) } });
  }

  /** As it was in `then`. It may be of a deleted project. */
  async recordedInstance({ ref, query }: RefInput, then = this.cluster): Promise<Instance> {
    const live = findInstance(then, { project: this.projectIn(then, query), instance: ref });
    const missing = isRefused(live) && live.refusal.code === 'not-found';
    const ended = missing && (await this.destroyedIn(this.recordedProject(query, then), ref, then.position));
    return ended || orThrow(live);
  }

  /** Its name is free again, so only its id finds it. */
  destroyed({ project, instance: id }: InstanceRef): Promise<Instance | undefined> {
    return this.destroyedIn(this.projectEntity({ project }), id, this.cluster.position);
  }

  private async destroyedIn(project: Owner, id: string, position: number): Promise<Instance | undefined> {
    if (!/^[\w-]+$/.test(id)) return undefined;
    const [instance] = await this.entitiesAt('instance', [id], position);
    if (instance?.state !== 'destroyed' || instance.project !== project.name) return undefined;
    return this.belongedTo(project, instance.serial) ? instance : undefined;
  }

  /** As they were at a position that the replica has reached. Most have not changed since, or only just now. */
  async entitiesAt<K extends Kind>(kind: K, ids: readonly string[], position: number): Promise<Entities[K][]> {
    let recent: ReadonlyMap<string, Entities[K]> | undefined;
    const known = ids.map((id) => {
      const entity = this.cluster.all(kind).get(id);
      if (entity && entity.position <= position) return entity;
      return (recent ??= this.platform.replica.feed.supersededSince(kind, position)).get(id);
    });
    const rest = ids.filter((_id, index) => !known[index]);
    const past = rest.length > 0 ? await withPostgresTimeout(this.log.entitiesAt(kind, rest, position)) : undefined;
    return ids.flatMap((id, index) => known[index] ?? past?.get(id) ?? []);
  }

  /** Where the command that logged this event ends. The replica has it whole. */
  async endOfCommand(position: number): Promise<number> {
    for (let after = position - 1; ; after += EVENTS_AT_ONCE) {
      const events = await this.events({ after, upTo: this.cluster.position, limit: EVENTS_AT_ONCE });
      const last =
        events.find(({ command }) => command.last) ?? (events.length < EVENTS_AT_ONCE ? { position } : undefined);
      if (last) return last.position;
    }
  }

  events(filter: EventFilter): Promise<ClusterEvent[]> {
    return withPostgresTimeout(this.log.read(filter));
  }

  /** Of the events that name a project, those that are not of a namesake. */
  ownedBy(project: Owner | undefined, events: readonly ClusterEvent[]): readonly ClusterEvent[] {
    return project ? events.filter(({ position }) => this.belongedTo(project, position)) : events;
  }

  /** Waits for the projections, so that the list has all that this gateway has answered for. */
  destroyedInstances(project: Owner | undefined, filter: Omit<DestroyedFilter, 'project'>): Promise<Instance[]> {
    const own = project && {
      project: project.name,
      after: Math.max(filter.after, project.serial),
      upTo: this.endOf(project, filter.upTo),
    };
    return this.projected((own ?? filter).upTo, (sql) => destroyedInstances(sql, { ...filter, ...own }));
  }

  /** The position, or where the project was deleted if that is earlier. */
  endOf({ id }: Owner, position: number): number {
    return Math.min(position, this.cluster.former.project.get(id)?.position ?? position);
  }

  /** Reads the projections once they have come to the position. */
  projected<T extends object>(position: number, read: (sql: Sql) => Promise<T>): Promise<T> {
    return this.onceProjected(() =>
      withProjections(this.platform.database, async (sql, { head }) =>
        head.position < position ? undefined : read(sql),
      ),
    );
  }

  /** `attempt` gives nothing while the projections are too far behind for it. */
  async onceProjected<T extends object>(attempt: () => Promise<T | undefined>): Promise<T> {
    const deadline = performance.now() + TIMEOUT_MS;
    do {
      const answer = await withPostgresTimeout(attempt());
      if (answer) return answer;
      await sleep(POLL_MS);
    } while (performance.now() < deadline);
    const position = await withPostgresTimeout(projectedPosition(this.platform.database));
    throw new ApiProblem('unavailable', `the projections have come to ${position} of ${this.cluster.position} events`);
  }
}

/** A frozen Postgres neither answers nor hangs up. */
export function withPostgresTimeout<T>(read: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new ApiProblem('unavailable', 'Postgres does not answer')), TIMEOUT_MS);
    void read.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
