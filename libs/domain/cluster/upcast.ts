// The one place where what an earlier release stored is brought up to today's shape. Every event that is read, from
// Postgres, NATS or a backup, comes through here, so folds, views and rows know one shape and apply no defaults.
//
// The values here are what the earlier release did, spelt out. They must never follow a default, which may change.
// An instance's fields are the exception: their defaults never change, so a new field needs no line here.
// Rows of the projections need no step of their own: those of another FOLD_VERSION are made again from the events.
import { copierOf, FIELD_NAMES } from '#libs/instance-fields';
import type { GroupFact } from '../entities/group/group';
import { type ClusterEvent, type ClusterFact, EVENT_SCHEMA } from './events';

type EventType = ClusterFact['type'];

/** The event of a type, which may share its shape with other types. */
type Having<Type, Event = ClusterEvent> = Event extends { type: infer Own }
  ? Type extends Own
    ? Event
    : never
  : never;

/** For each type that has changed, what to put over an event that lacks the fields of the next schema. */
type Step = {
  readonly [Type in EventType]?: (event: Having<Type>) => Partial<Pick<Having<Type>, 'data' | 'private'>>;
};

const withEveryField = copierOf(FIELD_NAMES);

/** For an event of any earlier schema. A spec is in an instance's first event, and in each revision of a group. */
function withWholeSpec(event: ClusterEvent): ClusterEvent {
  if (event.type === 'instance.created')
    return { ...event, data: { ...event.data, spec: withEveryField(event.data.spec) } };
  if ((event.type !== 'group.committed' && event.type !== 'group.rolling-back') || !event.private) return event;
  const { revision } = event.private;
  return { ...event, private: { revision: { ...revision, base: withEveryField(revision.base) } } };
}

/** A plan had only its counts and its sentence. */
function withPlanDetails(data: GroupFact['data']): GroupFact['data'] {
  const { committed } = data.status;
  if (!committed) return data;
  const plan = { ...committed.plan, change: 0, fields: [], members: [], extraDisks: 0 };
  return { ...data, plan, status: { ...data.status, committed: { ...committed, plan } } };
}

/** From 0.1.0. */
const FROM_SCHEMA_1: Step = {
  'network.created': ({ data }) => ({ data: { ...data, allowHost: [] } }),
  'cluster.created': ({ data }) => ({ data: { ...data, clock: null } }),
  'cluster.opened': ({ data }) => ({ data: { ...data, clock: null } }),
  'instance.created': ({ data }) => ({
    data: { ...data, status: { ...data.status, hardware: { version: 1 } } },
    // Only an import began stopped. It had a new identity, under which its user data would run over its disks.
    ...(data.state === 'stopped' && { private: undefined }),
  }),
  'group.committed': ({ data }) => ({ data: withPlanDetails(data) }),
  'host.draining': ({ data }) => ({ data: { ...data, instances: [] } }),
  'image.stored': ({ data }) => ({ data: { ...data, firmware: 'bios', variablesDigest: null } }),
  'project.created': ({ data }) => ({ data: { ...data, maxPriority: 0 } }),
  'project.changed': ({ data }) => ({ data: { ...data, maxPriority: 0 } }),
  'project.deleted': ({ data }) => ({ data: { ...data, maxPriority: 0 } }),
};

const STEPS: readonly Step[] = [FROM_SCHEMA_1];

/** Takes an event that `isKnown`. */
export function upcast(stored: ClusterEvent): ClusterEvent {
  let event = stored;
  while (event.schema < EVENT_SCHEMA) {
    // The compiler cannot see that the step and the event are of one type.
    const step = STEPS[event.schema - 1]?.[event.type] as ((event: ClusterEvent) => object) | undefined;
    event = Object.assign({}, event, step?.(event), { schema: event.schema + 1 });
  }
  return event === stored ? event : withWholeSpec(event);
}
