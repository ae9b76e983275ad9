// Live entities are read from the replica, so those reads go on while Postgres is away. Only the past needs the log.
import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { Platform } from '#libs/bus';
import {
  type Cluster,
  type ClusterEvent,
  DEFAULT_PROJECT,
  type Entities,
  findInstance,
  type Instance,
  type InstanceRef,
  isRefused,
  type Kind,
  type ServiceRef,
  theOne,
} from '#libs/domain';
import {
  type DestroyedFilter,
  destroyedInstances,
  type EventFilter,
  EventReader,
  projectedPosition,
} from '#libs/event-log';
import { ApiProblem, orThrow } from './http/problems';

export type Addressed = Readonly<{ ref: string; query: Readonly<{ project?: string }> }>;

const PATIENCE_MS = 8000;

@Injectable()
export class Reads {
  private readonly log: EventReader;

  constructor(private readonly platform: Platform) {
    this.log = new EventReader(platform.database);
  }

  get cluster(): Cluster {
    return this.platform.replica.cluster;
  }

  project({ project = DEFAULT_PROJECT }: Readonly<{ project?: string }>): string {
    return orThrow(theOne(this.cluster.projects.matching(project), 'project', project, 'project')).name;
  }

  serviceRef({ ref, query }: Addressed): ServiceRef {
    return { project: this.project(query), service: ref };
  }

  instanceRef({ ref, query }: Addressed): InstanceRef {
    return { project: this.project(query), instance: ref };
  }

  async instance(ref: InstanceRef): Promise<Instance> {
    const live = findInstance(this.cluster, ref);
    const missing = isRefused(live) && live.refusal.code === 'not-found';
    return (missing ? await this.destroyed(ref) : undefined) ?? orThrow(live);
  }

  /** Its name is free again, so only its id finds it. */
  async destroyed({ project, instance: id }: InstanceRef): Promise<Instance | undefined> {
    if (!/^[\w-]+$/.test(id)) return undefined;
    const [instance] = await this.entitiesAt('instance', [id], this.cluster.position);
    return instance?.project === project && instance.state === 'destroyed' ? instance : undefined;
  }

  /** As they were at a position that the replica has reached. Most have not changed since. */
  async entitiesAt<K extends Kind>(kind: K, ids: readonly string[], position: number): Promise<Entities[K][]> {
    const current = ids
      .map((id) => this.cluster.all(kind).get(id))
      .map((entity) => (entity && entity.position <= position ? entity : undefined));
    const changed = ids.filter((_id, index) => !current[index]);
    const past = changed.length > 0 ? await patiently(this.log.entitiesAt(kind, changed, position)) : undefined;
    return ids.flatMap((id, index) => current[index] ?? past?.get(id) ?? []);
  }

  events(filter: EventFilter): Promise<ClusterEvent[]> {
    return patiently(this.log.read(filter));
  }

  /** Waits for the projections, so that the list has all that this gateway has answered for. */
  async destroyedInstances(filter: DestroyedFilter): Promise<Instance[]> {
    const { database } = this.platform;
    const { position } = this.cluster;
    const deadline = performance.now() + PATIENCE_MS;
    while ((await patiently(projectedPosition(database))) < position) {
      if (performance.now() > deadline) throw new ApiProblem('unavailable', 'the projections are behind the log');
      await sleep(50);
    }
    return patiently(destroyedInstances(database, filter));
  }
}

/** A frozen Postgres neither answers nor hangs up. */
function patiently<T>(read: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new ApiProblem('unavailable', 'Postgres does not answer')), PATIENCE_MS);
    void read.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
