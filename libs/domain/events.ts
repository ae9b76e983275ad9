import { type Charm, type CharmFact, evolveCharm } from './charm/charm';
import { type Fact, idOf, kindOf, type Logged, streamOf } from './entity';
import { evolveGroup, type Group, GROUP_EVENTS, type GroupFact } from './group/group';
import { evolveHost, type Host, type HostFact } from './host/host';
import { evolveImage, type Image, type ImageFact } from './image/image';
import { evolveInstance, INSTANCE_STEPS, type InstanceFact } from './instance/events';
import type { Instance } from './instance/instance';
import { evolveNetwork, type Network, type NetworkFact } from './network/network';
import { evolveRelation, type Relation, RELATION_EVENTS, type RelationFact } from './relation/relation';
import { evolveRoot, type Root, type RootFact } from './root/root';
import { evolveService, type Service, SERVICE_EVENTS, type ServiceFact } from './service/service';
import { evolveTenant, type Project, type ProjectFact, type User, type UserFact } from './tenancy/tenancy';
import { evolveToken, type Token, type TokenFact } from './tenancy/token';
import { evolveUnit, type Unit, UNIT_EVENTS, type UnitFact } from './unit/unit';

/** A command that changed nothing. It is logged so that its retry changes nothing either, or to close a period. */
type CommandNoted = Fact<'command.noted', Record<string, never>>;

export const commandNoted = (id: string): CommandNoted => ({
  type: 'command.noted',
  stream: streamOf('command', id),
  data: {},
});

export type ClusterFact =
  | InstanceFact
  | GroupFact
  | CharmFact
  | ServiceFact
  | UnitFact
  | RelationFact
  | HostFact
  | ImageFact
  | NetworkFact
  | RootFact
  | ProjectFact
  | UserFact
  | TokenFact
  | CommandNoted;
export type ClusterEvent = ClusterFact & Logged;

/** The version of the events' shapes. `upcast` brings earlier ones up to it. */
export const EVENT_SCHEMA = 2;

/** Raise this when the same events give other rows, and the projections are rebuilt. */
export const FOLD_VERSION = 6;

export const EVENT_TYPES: Readonly<Record<ClusterFact['type'], string>> = {
  'cluster.created': 'The log began',
  'cluster.opened': 'A cluster-manager became the writer',
  'cluster.configured': 'Settings changed',
  'cluster.clock-set': "An admin put the log's time right, or the manager noted it after a week with no event",
  'cluster.storage-claimed': "A folder became the cluster's shared one",
  'cluster.restored': 'A new generation began. The events of the old one after `lastKept` are void',
  'cluster.recovered': 'Every host has said what it runs, or was waived, and the cluster acts again',
  'cluster.keys-revoked': 'The NATS logins of hosts or tokens were taken back',
  'command.noted': 'A command changed nothing, and is logged for its key, or to make the usage before it final',
  'project.created': 'A project was made',
  'project.changed': 'Its quota, constraints or highest priority changed',
  'project.deleted': 'A project was deleted',
  'user.created': 'A user was made',
  'user.changed': 'A user was described, disabled or enabled',
  'user.deleted': 'A user was deleted',
  'token.created': 'A token was handed out',
  'token.suspended': 'The log has lost events, so a token does not work until an admin confirms it',
  'token.confirmed': 'An admin has, and it works again',
  'token.revoked': 'A token was revoked',
  'image.stored': 'An image was uploaded or replaced',
  'image.changed': 'Its description changed, or whether it is shared',
  'image.deleted': 'An image was deleted',
  'network.created': 'A network was made',
  'network.changed': 'A network was changed',
  'network.deleted': 'A network was deleted',
  'host.registered': 'A host was registered',
  'host.invited': 'A host was given a new join token',
  'host.uninvited': 'The log has lost events, so its join token is void',
  'host.joined': 'An agent used the join token',
  'host.changed': 'Roles, labels, the CPU pool or the projects that it is reserved for changed',
  'host.cordoned': 'A host takes no new instances',
  'host.uncordoned': 'A host takes new instances again',
  'host.draining': 'A host is cordoned, and its instances are to move away',
  'host.drained': 'They all have',
  'host.up': 'A host was heard, after being new or silent',
  'host.described': 'A host reported another size, version or features',
  'host.down': 'A host fell silent',
  'host.fenced': 'A silent host is known to execute no guarded run, or nothing at all',
  'host.awaited': 'After a restore, a host has yet to say what it runs',
  'host.recovered': 'It has, and the log agrees with it',
  'host.purging': 'A host was told to delete disks',
  'host.purged': 'A host has deleted disks',
  'host.removed': 'A host was removed',
  'instance.created': 'An instance was asked for',
  ...INSTANCE_STEPS,
  ...GROUP_EVENTS,
  'charm.stored': 'A revision of a charm was uploaded',
  'charm.deleted': 'It was deleted',
  ...SERVICE_EVENTS,
  ...UNIT_EVENTS,
  ...RELATION_EVENTS,
};

/** Whether this release can fold the event. */
export const isKnown = ({ type, schema }: Readonly<{ type: string; schema: number }>): boolean =>
  Object.hasOwn(EVENT_TYPES, type) && schema <= EVENT_SCHEMA;

/** The entity that each kind of stream folds into. */
export type Entities = Readonly<{
  cluster: Root;
  project: Project;
  user: User;
  token: Token;
  image: Image;
  network: Network;
  host: Host;
  instance: Instance;
  group: Group;
  charm: Charm;
  service: Service;
  unit: Unit;
  relation: Relation;
}>;
export type Kind = keyof Entities;
export type EventOf<K extends Kind> = Extract<ClusterFact, { type: `${K}.${string}` }> & Logged;

type Folds = { readonly [K in Kind]: (entity: Entities[K] | undefined, event: EventOf<K>) => Entities[K] };

const folds: Folds = {
  cluster: evolveRoot,
  project: evolveTenant,
  user: evolveTenant,
  token: evolveToken,
  image: evolveImage,
  network: evolveNetwork,
  host: evolveHost,
  instance: evolveInstance,
  group: evolveGroup,
  charm: evolveCharm,
  service: evolveService,
  unit: evolveUnit,
  relation: evolveRelation,
};

export const KINDS = Object.keys(folds) as readonly Kind[];

export const isKind = (kind: string): kind is Kind => Object.hasOwn(folds, kind);

export const isEventOf = <K extends Kind>(kind: K, event: ClusterEvent): event is ClusterEvent & EventOf<K> =>
  kindOf(event.stream) === kind;

export const evolve = <K extends Kind>(kind: K, entity: Entities[K] | undefined, event: EventOf<K>): Entities[K] =>
  folds[kind](entity, event);

/** Folds the events of one kind into a map of entities by id, and gives that map. */
export function foldInto<K extends Kind>(
  entities: Map<string, Entities[K]>,
  kind: K,
  events: readonly ClusterEvent[],
): Map<string, Entities[K]> {
  for (const event of events) {
    const id = idOf(event.stream);
    if (isEventOf(kind, event)) entities.set(id, evolve(kind, entities.get(id), event));
  }
  return entities;
}

/** An ended entity has no later events. It leaves memory, and stays in the log and the projections. */
export const hasEnded = (entity: Entities[Kind]): boolean =>
  ('state' in entity && entity.state === 'destroyed') || ('removed' in entity && entity.removed);
