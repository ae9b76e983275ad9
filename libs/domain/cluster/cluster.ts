import assert from 'node:assert';
import { idOf, kindOf } from '../basics/entity';
import type { Registry } from '../basics/registry';
import type { Root } from '../entities/root/root';
import type { Settings } from '../entities/root/settings';
import {
  type ClusterEvent,
  type Entities,
  evolve,
  hasEnded,
  isEventOf,
  isKind,
  type Kind,
  KINDS,
  newRegistries,
} from './events';
import { FormerOwners, isOwnerKind, OWNER_KINDS } from './former';

/** One entity, before and after one event. */
export type Change<K extends Kind = Kind> = {
  [Each in K]: Readonly<{ kind: Each; before: Entities[Each] | undefined; after: Entities[Each] }>;
}[K];

/** Enough of an event to tell it from another that took the same position. */
export type Head = Readonly<{ position: number; stream: string; version: number; at: number }>;

export const EMPTY_HEAD: Head = { position: 0, stream: '', version: 0, at: 0 };

export const headOf = ({ position, stream, version, at }: Head): Head => ({ position, stream, version, at });

/** The live entities as of one position in the log: maps and indexes, with no rules. */
export class Cluster {
  private readonly registries = newRegistries();
  readonly projects = this.registries.project;
  readonly users = this.registries.user;
  readonly tokens = this.registries.token;
  readonly images = this.registries.image;
  readonly networks = this.registries.network;
  readonly hosts = this.registries.host;
  readonly instances = this.registries.instance;
  readonly pools = this.registries.pool;
  readonly volumes = this.registries.volume;
  readonly jobs = this.registries.job;
  readonly trash = this.registries.trash;
  readonly stores = this.registries.store;
  readonly backups = this.registries.backup;
  readonly backupPlans = this.registries['backup-plan'];
  readonly groups = this.registries.group;
  readonly charms = this.registries.charm;
  readonly services = this.registries.service;
  readonly units = this.registries.unit;
  readonly relations = this.registries.relation;
  readonly former = { project: new FormerOwners(), user: new FormerOwners(), host: new FormerOwners() } as const;

  constructor(public head: Head = EMPTY_HEAD) {}

  get position(): number {
    return this.head.position;
  }

  get root(): Root {
    const [root] = this.registries.cluster.values();
    assert(root, 'the log is empty');
    return root;
  }

  get settings(): Settings {
    return this.root.settings;
  }

  all<K extends Kind>(kind: K): Registry<Entities[K]> {
    const registries: { readonly [Each in Kind]: Registry<Entities[Each]> } = this.registries;
    return registries[kind];
  }

  /** How many events the stream has, if its entity is live. */
  versionOf(stream: string): number {
    const kind = kindOf(stream);
    return isKind(kind) ? (this.registries[kind].get(idOf(stream))?.version ?? 0) : 0;
  }

  apply(event: ClusterEvent): Change | undefined {
    assert.equal(event.position, this.position + 1, 'events are folded in order, without gaps');
    const kind = kindOf(event.stream);
    const change = isKind(kind) ? this.fold(kind, event) : undefined;
    this.head = headOf(event);
    return change;
  }

  /** Entities never change in place, so the copy shares them. */
  copy(): Cluster {
    const copy = new Cluster(this.head);
    for (const kind of KINDS) copy.all(kind).copyFrom(this.all(kind));
    for (const kind of OWNER_KINDS) copy.former[kind].copyFrom(this.former[kind]);
    return copy;
  }

  private fold<K extends Kind>(kind: K, event: ClusterEvent): Change<K> {
    assert(isEventOf(kind, event));
    const registry = this.all(kind);
    const before = registry.get(idOf(event.stream));
    const after = evolve(kind, before, event);
    if (hasEnded(after)) this.end(kind, after);
    else registry.put(after);
    return { kind, before, after };
  }

  private end(kind: Kind, entity: Entities[Kind]): void {
    this.all(kind).delete(entity.id);
    if (isOwnerKind(kind) && 'name' in entity) this.former[kind].put(entity);
  }
}
