// The kinds of entity, and their events. A new kind gets a line in `ENTITY_KINDS` and one in `ClusterFact`.
import { type Fact, idOf, kindOf, type Logged, streamOf } from '../basics/entity';
import { BACKUP_PLAN_KIND, type BackupPlanFact } from '../entities/backup-plan/backup-plan';
import { BACKUP_KIND, type BackupFact } from '../entities/backup/backup';
import { CHARM_KIND, type CharmFact } from '../entities/charm/charm';
import { GROUP_KIND, type GroupFact } from '../entities/group/group';
import type { HostFact } from '../entities/host/host';
import { HOST_KIND } from '../entities/host/hosts';
import { IMAGE_KIND, type ImageFact } from '../entities/image/image';
import type { InstanceFact } from '../entities/instance/events';
import { INSTANCE_KIND } from '../entities/instance/instances';
import { JOB_KIND, type JobFact } from '../entities/job/job';
import { NETWORK_KIND, type NetworkFact } from '../entities/network/network';
import { POOL_KIND, type PoolFact } from '../entities/pool/pool';
import { PROJECT_KIND, type ProjectFact } from '../entities/project/project';
import { RELATION_KIND, type RelationFact } from '../entities/relation/relation';
import { ROOT_KIND, type RootFact } from '../entities/root/root';
import { SERVICE_KIND, type ServiceFact } from '../entities/service/service';
import { STORE_KIND, type StoreFact } from '../entities/store/store';
import { TOKEN_KIND, type TokenFact } from '../entities/token/token';
import { TRASH_KIND, type TrashFact } from '../entities/trash/trash';
import { UNIT_KIND, type UnitFact } from '../entities/unit/unit';
import { USER_KIND, type UserFact } from '../entities/user/user';
import type { VolumeFact } from '../entities/volume/volume';
import { VOLUME_KIND } from '../entities/volume/volumes';

/** By what the names of its streams and events start with. */
const ENTITY_KINDS = {
  cluster: ROOT_KIND,
  project: PROJECT_KIND,
  user: USER_KIND,
  token: TOKEN_KIND,
  image: IMAGE_KIND,
  network: NETWORK_KIND,
  host: HOST_KIND,
  pool: POOL_KIND,
  instance: INSTANCE_KIND,
  volume: VOLUME_KIND,
  job: JOB_KIND,
  trash: TRASH_KIND,
  store: STORE_KIND,
  backup: BACKUP_KIND,
  'backup-plan': BACKUP_PLAN_KIND,
  group: GROUP_KIND,
  charm: CHARM_KIND,
  service: SERVICE_KIND,
  unit: UNIT_KIND,
  relation: RELATION_KIND,
};

export type Kind = keyof typeof ENTITY_KINDS;

/** The entity that each kind of stream folds into. */
export type Entities = { readonly [K in Kind]: ReturnType<(typeof ENTITY_KINDS)[K]['evolve']> };

export type Registries = { readonly [K in Kind]: ReturnType<(typeof ENTITY_KINDS)[K]['newRegistry']> };

export const KINDS = Object.keys(ENTITY_KINDS) as readonly Kind[];

export const isKind = (kind: string): kind is Kind => Object.hasOwn(ENTITY_KINDS, kind);

export const newRegistries = (): Registries =>
  Object.fromEntries(KINDS.map((kind) => [kind, ENTITY_KINDS[kind].newRegistry()])) as Registries;

/** A command that changed nothing. It is logged so that its retry changes nothing either, or to close a period. */
type CommandNoted = Fact<'command.noted', Record<string, never>>;

export const commandNoted = (id: string): CommandNoted => ({
  type: 'command.noted',
  stream: streamOf('command', id),
  data: {},
});

export type ClusterFact =
  | InstanceFact
  | PoolFact
  | VolumeFact
  | JobFact
  | TrashFact
  | StoreFact
  | BackupFact
  | BackupPlanFact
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
export const FOLD_VERSION = 8;

/** What each type of event means. */
export const EVENT_TYPES = Object.fromEntries([
  ...Object.entries(ROOT_KIND.events),
  ['command.noted', 'A command changed nothing, and is logged for its key, or to make the usage before it final'],
  ...KINDS.flatMap((kind) => Object.entries<string>(ENTITY_KINDS[kind].events)),
]) as Readonly<Record<ClusterFact['type'], string>>;

/** Whether this release can fold the event. */
export const isKnown = ({ type, schema }: Readonly<{ type: string; schema: number }>): boolean =>
  Object.hasOwn(EVENT_TYPES, type) && schema <= EVENT_SCHEMA;

export type EventOf<K extends Kind> = Extract<ClusterFact, { type: `${K}.${string}` }> & Logged;

type Fold<K extends Kind> = (entity: Entities[K] | undefined, event: EventOf<K>) => Entities[K];

const folds: { readonly [K in Kind]: Readonly<{ evolve: Fold<K> }> } = ENTITY_KINDS;

export const isEventOf = <K extends Kind>(kind: K, event: ClusterEvent): event is ClusterEvent & EventOf<K> =>
  kindOf(event.stream) === kind;

export const isFactOf = <K extends Kind>(
  kind: K,
  fact: ClusterFact,
): fact is Extract<ClusterFact, { type: `${K}.${string}` }> => kindOf(fact.stream) === kind;

export const evolve = <K extends Kind>(kind: K, entity: Entities[K] | undefined, event: EventOf<K>): Entities[K] =>
  folds[kind].evolve(entity, event);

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
