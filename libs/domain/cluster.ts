import assert from 'node:assert';
import type { Charm } from './charm/charm';
import { idOf, kindOf } from './entity';
import { type ClusterEvent, type Entities, evolve, hasEnded, isEventOf, isKind, type Kind, KINDS } from './events';
import { FormerOwners, isOwnerKind, OWNER_KINDS } from './former';
import type { Group } from './group/group';
import { Hosts } from './host/hosts';
import type { Image } from './image/image';
import { Instances } from './instance/instances';
import type { Network } from './network/network';
import { IndexedRegistry, Registry } from './registry';
import type { Relation } from './relation/relation';
import type { Root } from './root/root';
import type { Settings } from './root/settings';
import type { Service } from './service/service';
import type { Project, User } from './tenancy/tenancy';
import type { Token } from './tenancy/token';
import type { Unit } from './unit/unit';

/** One entity, before and after one event. */
export type Change<K extends Kind = Kind> = {
  [Each in K]: Readonly<{ kind: Each; before: Entities[Each] | undefined; after: Entities[Each] }>;
}[K];

/** Enough of an event to tell it from another that took the same position. */
export type Head = Readonly<{ position: number; stream: string; version: number; at: number }>;

export const EMPTY_HEAD: Head = { position: 0, stream: '', version: 0, at: 0 };

export const headOf = ({ position, stream, version, at }: Head): Head => ({ position, stream, version, at });

type Registries = { readonly [K in Kind]: Registry<Entities[K]> };

/** The live entities as of one position in the log: maps and indexes, with no rules. */
export class Cluster {
  readonly instances = new Instances();
  readonly groups = new Registry<Group>((group) => group);
  readonly charms = new Registry<Charm>((charm) => charm);
  readonly services = new Registry<Service>((service) => service);
  /** Also by service, and by instance. */
  readonly units = new IndexedRegistry<Unit>(
    (unit) => unit,
    ({ service, instance }) => (instance === null ? [service] : [service, instance]),
  );
  /** Also by service. */
  readonly relations = new IndexedRegistry<Relation>(
    (relation) => relation,
    ({ ends }) => ends.map(({ service }) => service),
  );
  readonly hosts = new Hosts();
  readonly images = new Registry<Image>((image) => image);
  readonly networks = new Registry<Network>((network) => network);
  readonly projects = new Registry<Project>((project) => project);
  readonly users = new Registry<User>((user) => user);
  readonly tokens = new Registry<Token>(({ id }) => ({ name: id }));
  readonly former = { project: new FormerOwners(), user: new FormerOwners(), host: new FormerOwners() } as const;
  private readonly registries: Registries = {
    cluster: new Registry<Root>(({ id }) => ({ name: id })),
    project: this.projects,
    user: this.users,
    token: this.tokens,
    image: this.images,
    network: this.networks,
    host: this.hosts,
    instance: this.instances,
    group: this.groups,
    charm: this.charms,
    service: this.services,
    unit: this.units,
    relation: this.relations,
  };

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
    return this.registries[kind];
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
