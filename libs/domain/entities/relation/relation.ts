// A relation holds what its units tell each other. That stays readable after a unit has left, or been removed.
import assert from 'node:assert';
import { without } from '../../basics/dictionary';
import { type Fact, firstStamp, type Logged, nextStamp, type Stamp, streamOf } from '../../basics/entity';
import type { EntityKind } from '../../basics/kind';
import { IndexedRegistry } from '../../basics/registry';
import type { CharmEndpoint } from '../../values/charm-metadata';

export type RelationEnd = Readonly<{
  service: string;
  serviceName: string;
  endpoint: string;
  role: CharmEndpoint['role'];
}>;

export type RelationSettings = Readonly<Record<string, string>>;

/** A unit's time in a relation. */
export type Entry = Readonly<{
  service: string;
  /** The principal unit that it is, or is beside. */
  container: string;
  /** Where in the log it entered, which tells this time from an earlier one. */
  since: number;
  /** It rises with each change of its settings. */
  version: number;
  hasLeft: boolean;
}>;

/** `changedAt` is the position of the latest event that was about it. */
export type DatedEntry = Entry & Readonly<{ changedAt: number }>;

/** A relation of peers has one end. */
export type RelationSpec = Readonly<{
  name: string;
  project: string;
  ends: readonly RelationEnd[];
  interface: string;
  scope: CharmEndpoint['scope'];
}>;

/** Hooks know it by its `serial`. */
export type Relation = Stamp &
  RelationSpec &
  Readonly<{
    isEnding: boolean;
    /** By the unit's name, as are its settings. */
    entries: Readonly<Record<string, DatedEntry>>;
    secrets: Readonly<{ settings: Readonly<Record<string, RelationSettings>> }>;
    removed: boolean;
  }>;

const RELATION_EVENTS = {
  'relation.created': 'Two endpoints were related, or the peers of a service',
  'relation.entered': 'A unit came into it',
  'relation.changed': "A unit's settings in it changed",
  'relation.left': 'A unit left it',
  'relation.removing': 'Its units are to leave it',
  'relation.removed': 'They all have',
} as const;

/** `forgotten` are units that had left, and that nobody still sees. */
type Status = Readonly<{ spec?: RelationSpec; entry?: Entry; forgotten?: readonly string[] }>;

export type RelationFact = Fact<
  keyof typeof RELATION_EVENTS,
  Readonly<{ name: string; project: string; unit?: string; status: Status }>,
  Readonly<{ settings: RelationSettings }>
>;

const relationStream = ({ id }: Pick<Relation, 'id'>): string => streamOf('relation', id);

export const descriptorOf = ({ serviceName, endpoint }: RelationEnd): string => `${serviceName}:${endpoint}`;

export const relationFact = (
  type: RelationFact['type'],
  relation: Pick<Relation, 'id' | 'name' | 'project'>,
  status: Status = {},
  unit?: string,
): RelationFact => ({
  type,
  stream: relationStream(relation),
  data: { name: relation.name, project: relation.project, ...(unit !== undefined && { unit }), status },
});

function evolveRelation(relation: Relation | undefined, event: RelationFact & Logged): Relation {
  const { type, data } = event;
  const { spec, entry, forgotten = [] } = data.status;
  if (spec)
    return { ...firstStamp(event), ...spec, isEnding: false, entries: {}, secrets: { settings: {} }, removed: false };
  assert(relation, `${event.stream}: ${type} came before relation.created`);
  let { entries } = relation;
  let { settings } = relation.secrets;
  if (data.unit !== undefined && entry) entries = { ...entries, [data.unit]: { ...entry, changedAt: event.position } };
  if (data.unit !== undefined && event.private) settings = { ...settings, [data.unit]: event.private.settings };
  if (forgotten.length > 0) [entries, settings] = [without(entries, ...forgotten), without(settings, ...forgotten)];
  const isEnding = relation.isEnding || type === 'relation.removing';
  const removed = type === 'relation.removed';
  return { ...relation, ...nextStamp(event), entries, secrets: { settings }, isEnding, removed };
}

/** Relations are also listed by service. */
export const RELATION_KIND: EntityKind<Relation, RelationFact, IndexedRegistry<Relation>> = {
  events: RELATION_EVENTS,
  evolve: evolveRelation,
  newRegistry: () =>
    new IndexedRegistry(
      (relation) => relation,
      ({ ends }) => ends.map(({ service }) => service),
    ),
};
