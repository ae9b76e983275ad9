// The one place where what an earlier release stored is brought up to today's shape. Every event that is read, from
// Postgres, NATS or a backup, comes through here, so folds, views and rows know one shape and apply no defaults.
//
// The values here are what the earlier release did, spelt out. They must never follow a default, which may change.
// An instance's fields are the exception: their defaults never change, so a new field needs no line here.
// Rows of the projections need no step of their own: those of another FOLD_VERSION are made again from the events.
import { copierOf, FIELD_NAMES } from '#libs/instance-fields';
import type { ReasonCode, WordedReason } from '../basics/reason';
import type { GroupFact } from '../entities/group/group';
import type { StepFact } from '../entities/instance/events';
import type { JobMark, UnconvertedDisks } from '../entities/instance/instance';
import { type ClusterEvent, type ClusterFact, EVENT_SCHEMA, isEventOf } from './events';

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

/** 0.1.0 stored a reason's words alone. This is the only code that reads them, and the first match counts. */
type Phrases = readonly (readonly [RegExp, ReasonCode])[];

const FAILURES_OF_SCHEMA_1: Phrases = [
  [/^the migration to \S+ was cancelled: /, 'migration-cancelled'],
  [/^the migration to \S+ failed: /, 'migration-failed'],
  [/^the pause failed: /, 'pause-failed'],
  [/^the unpause failed: /, 'unpause-failed'],
  [/^the suspend failed: /, 'suspend-failed'],
];

const STATES_OF_SCHEMA_1: Phrases = [
  [/^waiting for \S+ to start it/, 'waiting-to-start'],
  [/^waiting for \S+ to load its memory/, 'waiting-to-resume'],
  [/^waiting for \S+ to pause it/, 'waiting-to-pause'],
  [/^waiting for \S+ to let it go on/, 'waiting-to-unpause'],
  [/^waiting for \S+ to save its memory/, 'waiting-to-suspend'],
  [/^waiting for the guest to power off/, 'waiting-for-power-off'],
  [/^waiting for \S+ to end its run/, 'waiting-for-kill'],
  [/^restarting; /, 'restarting'],
  [/^it did not start in time; /, 'start-timed-out'],
  [/^waiting for its turn to move/, 'migration-queued'],
  [/^waiting for \S+ to get ready/, 'migration-preparing'],
  [/^sending it to /, 'migration-sending'],
  [/^waiting for \S+ to take over/, 'migration-switching'],
  [/^waiting for \S+ to end what a migration/, 'migration-cleanup'],
  [/^it could not start on /, 'start-failed'],
  [/^it could not resume on /, 'resume-failed'],
  [/^it failed on /, 'crashed'],
  [/^the guest powered itself off/, 'powered-off'],
  [/^killed, /, 'killed'],
  [/^its host \S+ is silent/, 'host-silent'],
  [/^its host \S+ was \w+, and /, 'failover-no-room'],
  [/^its host \S+ was fenced/, 'host-fenced'],
  [/^its host \S+ was removed/, 'host-removed'],
];

const GROUPS_OF_SCHEMA_1: Phrases = [
  [/^no progress in /, 'update-timed-out'],
  [/^the update to revision /, 'update-failed'],
  [/^\S+ asked for it$/, 'rollback-requested'],
  [/^\S+ could not be drained: /, 'member-drain-failed'],
  [/^\S+ is being drained/, 'member-draining'],
  [/^\S+ is to be destroyed/, 'member-dismissed'],
  [/^\S+ is not healthy yet: /, 'member-not-ready'],
  [/^\S+ is not healthy: /, 'member-unhealthy'],
];

const codeIn = (words: string, phrases: Phrases, otherwise: ReasonCode): ReasonCode =>
  phrases.find(([phrase]) => phrase.test(words))?.[1] ?? otherwise;

/** The compiler takes a stored field for what it is today. */
const withCode = (words: unknown, phrases: Phrases, otherwise: ReasonCode): WordedReason | null =>
  typeof words === 'string' ? { code: codeIn(words, phrases, otherwise), words } : null;

function instanceCodeOf({ state, reason }: StepFact['data']): ReasonCode | null {
  if (reason === null) return null;
  // In these states, what is not a failure of drover's wording is the host's own text.
  if (state === 'running') return codeIn(reason, FAILURES_OF_SCHEMA_1, 'network-fault');
  if (state === 'paused') return codeIn(reason, FAILURES_OF_SCHEMA_1, 'paused-by-host');
  return codeIn(reason, STATES_OF_SCHEMA_1, 'missing-after-restore');
}

function withInstanceCodes(data: StepFact['data']): StepFact['data'] {
  const { run } = data.status;
  const setback = withCode(run?.setback, FAILURES_OF_SCHEMA_1, 'migration-failed');
  const status = run && setback ? { ...data.status, run: { ...run, setback } } : data.status;
  return Object.assign({}, data, { reasonCode: instanceCodeOf(data), status });
}

function withGroupCodes({ type, data }: GroupFact): GroupFact['data'] {
  const coded = (words: unknown): WordedReason | null => withCode(words, GROUPS_OF_SCHEMA_1, 'member-not-running');
  const { reason, status } = data;
  const reasonCode = type === 'group.stalled' && reason ? 'cannot-create-member' : (coded(reason)?.code ?? null);
  const update = status.update && {
    ...status.update,
    fault: coded(status.update.fault),
    undoes: coded(status.update.undoes),
  };
  return { ...data, ...(reason !== undefined && { reasonCode }), ...(update && { status: { ...status, update } }) };
}

/** The fields of a status that 0.1.0 had, and today's has not. */
type OldStatus = Omit<StepFact['data']['status'], 'job'> &
  Omit<UnconvertedDisks, 'job'> &
  Readonly<{ job?: (JobMark & NonNullable<UnconvertedDisks['job']>) | null; lastJob?: unknown }>;

function withUnconvertedDisks(data: StepFact['data']): StepFact['data'] {
  const { visited, volume, madeDisks, inherited, job, lastJob, ...status } = data.status as OldStatus;
  const known = Object.entries({ visited, volume, madeDisks, inherited, job }).filter(
    ([, value]) => value !== undefined,
  );
  const mark = job !== undefined && { job: job && { id: job.id, kind: job.kind, host: job.host } };
  return { ...data, status: { ...status, ...mark, unconverted: Object.fromEntries(known) } };
}

function withReasonCodes(event: ClusterEvent): ClusterEvent {
  if (isEventOf('group', event)) return { ...event, data: withGroupCodes(event) };
  return isEventOf('instance', event)
    ? Object.assign({}, event, { data: withUnconvertedDisks(withInstanceCodes(event.data)) })
    : event;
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
  'image.stored': ({ data }) => ({ data: { ...data, firmware: 'bios', variablesDigest: null, nicOnRootBus: true } }),
  'project.created': ({ data }) => ({ data: { ...data, maxPriority: 0 } }),
  'project.changed': ({ data }) => ({ data: { ...data, maxPriority: 0 } }),
  'project.deleted': ({ data }) => ({ data: { ...data, maxPriority: 0 } }),
};

const STEPS: readonly Step[] = [FROM_SCHEMA_1];

/** Takes an event that `isKnown`. */
export function upcast(stored: ClusterEvent): ClusterEvent {
  let event = stored.schema === 1 ? withReasonCodes(stored) : stored;
  while (event.schema < EVENT_SCHEMA) {
    // The compiler cannot see that the step and the event are of one type.
    const step = STEPS[event.schema - 1]?.[event.type] as ((event: ClusterEvent) => object) | undefined;
    event = Object.assign({}, event, step?.(event), { schema: event.schema + 1 });
  }
  return event === stored ? event : withWholeSpec(event);
}
