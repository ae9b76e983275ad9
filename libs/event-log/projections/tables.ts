// A table for each kind of entity: columns to query by, the whole entity as JSON, and its secrets apart.
import 'reflect-metadata';
import { Column, Entity, Index, PrimaryColumn } from 'typeorm';
import {
  type Entities,
  type Erasure,
  fromCompact,
  hasEnded,
  type Head,
  type Instance,
  type Kind,
  kindOf,
  toCompact,
  unitStateOf,
} from '#libs/domain';

// Each index is partial, so that no query can be planned on the wrong one while the tables have no statistics.
@Index(['serial'], { where: 'NOT ended' })
@Index(['serial'], { where: 'ended' })
@Index(['ended_in', 'serial'], { where: 'ended_in IS NOT NULL' })
export abstract class Row {
  @PrimaryColumn('text', { collation: 'C' }) id!: string;
  @Column('bigint') serial!: number;
  @Column('boolean') ended!: boolean;
  /** The position of the event that ended it. With `serial`, it says who was alive at any position. */
  @Column('bigint', { nullable: true }) ended_in!: number | null;
  @Column('jsonb') entity!: object;
  @Column('jsonb', { nullable: true }) secrets!: object | null;
}

abstract class NamedRow extends Row {
  @Column('text') name!: string;
}

abstract class InProjectRow extends NamedRow {
  @Column('text') project!: string;
}

@Entity('instances')
class InstanceRow extends InProjectRow {
  @Column('text') state!: string;
  @Column('text', { nullable: true }) host!: string | null;
  @Column('integer') cores!: number;
  @Column('integer') memory_mib!: number;
}

@Entity('pools')
class PoolRow extends NamedRow {
  @Column('text') kind!: string;
}

@Entity('volumes')
class VolumeRow extends InProjectRow {
  @Column('text') pool!: string;
  @Column('text', { nullable: true }) host!: string | null;
  @Column('text', { nullable: true }) instance!: string | null;
  @Column('integer', { nullable: true }) size_mib!: number | null;
}

@Entity('jobs')
class JobRow extends Row {
  @Column('text', { nullable: true }) project!: string | null;
  @Column('text') kind!: string;
  @Column('text') state!: string;
}

@Entity('stores')
class StoreRow extends NamedRow {
  @Column('text') url!: string;
}

@Entity('backups')
class BackupRow extends Row {
  @Column('text', { nullable: true }) project!: string | null;
  @Column('text') subject!: string;
  @Column('text') store!: string;
  @Column('text') state!: string;
}

@Entity('backup_plans')
class BackupPlanRow extends InProjectRow {
  @Column('text') store!: string;
}

@Entity('trash')
class TrashRow extends InProjectRow {
  @Column('text') kind!: string;
}

@Entity('groups')
class GroupRow extends InProjectRow {
  @Column('integer') size!: number;
}

@Entity('charms')
class CharmRow extends Row {
  @Column('text') url!: string;
  @Column('text') project!: string;
}

@Entity('services')
class ServiceRow extends InProjectRow {
  @Column('boolean') exposed!: boolean;
}

@Entity('units')
class UnitRow extends InProjectRow {
  @Column('text') state!: string;
  @Column('text', { nullable: true }) instance!: string | null;
}

@Entity('relations')
class RelationRow extends InProjectRow {
  @Column('text') interface!: string;
}

@Entity('hosts')
class HostRow extends NamedRow {
  @Column('text') liveness!: string;
  @Column('boolean') cordoned!: boolean;
}

@Entity('images')
class ImageRow extends InProjectRow {
  @Column('text') digest!: string;
}

@Entity('networks')
class NetworkRow extends NamedRow {
  @Column('text') kind!: string;
}

@Entity('projects')
class ProjectRow extends NamedRow {}

@Entity('users')
class UserRow extends NamedRow {}

@Entity('tokens')
class TokenRow extends Row {
  @Column('text') owner!: string;
  @Column('text') role!: string;
}

@Entity('cluster')
class ClusterRow extends Row {
  @Column('bigint') generation!: number;
}

/** An entity as it was at some of its versions, so that its past can be folded without its whole stream. */
@Entity('milestones')
export class Milestone {
  /** The entity's stream. */
  @PrimaryColumn('text', { collation: 'C' }) id!: string;
  @PrimaryColumn('bigint') position!: number;
  /** Without its secrets, which would outlive those in the log. */
  @Column('jsonb') entity!: object;
}

export const MILESTONE_SPACING = 16;

/** The past of a group or a service shows its secrets, so it is folded from the log alone. */
export const hasMilestones = (kind: Kind): boolean => kind !== 'group' && kind !== 'service';

export const isMilestone = (kind: Kind, { version }: Entities[Kind]): boolean =>
  version % MILESTONE_SPACING === 0 && hasMilestones(kind);

/** Secrets that are to be erased from the log. */
@Entity('erasures')
class ErasureRow {
  @PrimaryColumn('bigint') up_to!: number;
  /** Tells apart those of one position. */
  @PrimaryColumn('text') part!: string;
  @Index() @Column('bigint') due_at!: number;
  @Column('text') stream!: string;
  @Column('text', { nullable: true }) field?: string;
  @Column('text', { nullable: true }) unit?: string;
  @Column('jsonb', { nullable: true }) revision?: object;
}

export function toErasureRow({ stream, upTo, dueAt, field, unit, revision }: Erasure): ErasureRow {
  const part = [stream, field, unit, revision?.number, dueAt].join();
  return { up_to: upTo, part, due_at: dueAt, stream, field, unit, revision };
}

/** One row, written in the same transaction as the rest. */
@Entity('projection_checkpoint')
export class Checkpoint {
  @PrimaryColumn('integer') fold_version!: number;
  @Column('jsonb') head!: Head;
  /** How many entities have not ended, which shows up a row that has gone. */
  @Column('integer') live!: number;
  /** For each table, the id of one row. Rows are never deleted, so it shows up a table that was emptied. */
  @Column('jsonb') witnesses!: Readonly<Record<string, string>>;
}

type Projection<Of> = Readonly<{ row: new () => Row; columns: (entity: Of) => object }>;

const projection = <Of, R extends Row>(
  row: new () => R,
  columns: (entity: Of) => Omit<R, keyof Row>,
): Projection<Of> => ({ row, columns });

export const PROJECTIONS: { readonly [K in Kind]: Projection<Entities[K]> } = {
  cluster: projection(ClusterRow, ({ generation }) => ({ generation })),
  project: projection(ProjectRow, ({ name }) => ({ name })),
  user: projection(UserRow, ({ name }) => ({ name })),
  token: projection(TokenRow, ({ user, role }) => ({ owner: user, role })),
  image: projection(ImageRow, ({ name, project, digest }) => ({ name, project, digest })),
  network: projection(NetworkRow, ({ name, kind }) => ({ name, kind })),
  pool: projection(PoolRow, ({ name, kind }) => ({ name, kind })),
  volume: projection(VolumeRow, ({ name, project, pool, host, instance, sizeMiB }) => ({
    name,
    project,
    pool,
    host,
    instance,
    size_mib: sizeMiB,
  })),
  job: projection(JobRow, ({ project, kind, state }) => ({ project, kind, state })),
  trash: projection(TrashRow, ({ name, project, kind }) => ({ name, project, kind })),
  store: projection(StoreRow, ({ name, url }) => ({ name, url })),
  backup: projection(BackupRow, ({ project, subject, store, state }) => ({
    project,
    subject: subject.name,
    store,
    state,
  })),
  'backup-plan': projection(BackupPlanRow, ({ name, project, store }) => ({ name, project, store })),
  group: projection(GroupRow, ({ name, project, size }) => ({ name, project, size })),
  charm: projection(CharmRow, ({ url, project }) => ({ url, project })),
  service: projection(ServiceRow, ({ name, project, exposed }) => ({ name, project, exposed })),
  unit: projection(UnitRow, (unit) => ({
    name: unit.name,
    project: unit.project,
    state: unitStateOf(unit),
    instance: unit.instance,
  })),
  relation: projection(RelationRow, (relation) => ({
    name: relation.name,
    project: relation.project,
    interface: relation.interface,
  })),
  host: projection(HostRow, ({ name, liveness, cordoned }) => ({ name, liveness, cordoned })),
  instance: projection(InstanceRow, ({ spec, project, state, run }) => ({
    name: spec.name,
    project,
    state,
    host: run?.host ?? null,
    cores: spec.cores,
    memory_mib: spec.memoryMiB,
  })),
};

/** Every reader locks the checkpoint ahead of the rest, so dropping them in this order cannot deadlock. */
export const PROJECTION_ENTITIES = [
  Checkpoint,
  ...Object.values(PROJECTIONS).map(({ row }) => row),
  Milestone,
  ErasureRow,
];

/** Names are indexed within each era of the log, so that new rows fall on a few pages however long the log is. */
export const ERA = 250_000;

/** TypeORM cannot declare an index on an expression. */
export const EXTRA_INDEXES = [
  `CREATE INDEX destroyed_by_name ON instances ((ended_in / ${ERA}), (lower(name) COLLATE "C")) WHERE ended`,
  `CREATE INDEX destroyed_volumes_by_name ON volumes ((ended_in / ${ERA}), (lower(name) COLLATE "C")) WHERE ended`,
];

type WithSecrets = Readonly<{ id?: string; secrets?: object | null }>;

const isInstance = (kind: string, _entity: object): _entity is Instance => kind === 'instance';

/** JSON leaves out what is undefined. A rest pattern would give an object that is several times slower to write. */
function splitSecrets(kind: string, whole: Entities[Kind]): Pick<Row, 'entity' | 'secrets'> {
  const entity = isInstance(kind, whole) ? toCompact(whole) : { ...whole };
  const { secrets = null }: WithSecrets = entity;
  return { entity: Object.assign(entity, { secrets: undefined }), secrets };
}

export function toRow<K extends Kind>(kind: K, whole: Entities[K]): Row {
  const { secrets, entity } = splitSecrets(kind, whole);
  const ended = hasEnded(whole);
  const { id, serial, position } = whole;
  const row = { id, serial, ended, ended_in: ended ? position : null, entity, secrets: ended ? null : secrets };
  return Object.assign(row, PROJECTIONS[kind].columns(whole));
}

export function toMilestone(stream: string, whole: Entities[Kind]): Milestone {
  const kind = kindOf(stream);
  // A relation's fold needs settings to go on from.
  const blank = kind === 'relation' && { secrets: { settings: {} } };
  return { id: stream, position: whole.position, entity: Object.assign(splitSecrets(kind, whole).entity, blank) };
}

export function fromRow<K extends Kind>(kind: K, { entity, secrets }: Pick<Row, 'entity'> & Partial<Row>): Entities[K] {
  const stored = secrets ? Object.assign(entity, { secrets }) : entity;
  return (isInstance(kind, stored) ? fromCompact(stored) : stored) as Entities[K];
}
