// An instance's event names what happened, sums up the instance as the event leaves it, and stores the fields that it
// changed. So a consumer needs no earlier event, and the fold needs no rule.
import assert from 'node:assert';
import { without } from '../../basics/dictionary';
import { type Fact, firstStamp, idOf, type Logged, type Stamp, streamOf } from '../../basics/entity';
import { describeReason, type Reason } from '../../basics/reason';
import type { InstanceSpec } from '../../values/instance-spec';
import type { LiveValues } from '../../values/live-change';
import { appliedAtRest } from './applied';
import type { Condition, Instance, InstanceSecrets, InstanceState, InstanceStatus } from './instance';

export const INSTANCE_STEPS = {
  'instance.adopted': 'The log took on what a host really runs',
  'instance.changed': 'Its request was changed',
  'instance.applying': 'Its host was told to change its hardware while it runs',
  'instance.applied': 'Its host reports that the guest has that change',
  'instance.apply-failed': 'That failed, and the change is pending',
  'instance.queued': 'It waits for a host again',
  'instance.placed': 'It was given a host and a new run',
  'instance.launching': 'Its host has begun to start it, or has begun or ceased to wait for the lock on its disk',
  'instance.running': 'Its host reports it running',
  'instance.addressed': 'Its addresses or forwards changed, or what keeps its ports from being exposed',
  'instance.connected': 'Its run has new connections to Ceph, which a fence would blocklist',
  'instance.polled': 'Asking the guest gave another status or error',
  'instance.checked': "Its group's health checks gave another result",
  'instance.enlisted': 'A group took it in',
  'instance.dismissed': 'An operator chose it to leave its group',
  'instance.draining': "Its flavor's drain is to run in it, before it is destroyed",
  'instance.drained': 'That succeeded',
  'instance.drain-failed': 'That failed, and it is not destroyed',
  'instance.monitored': 'An admin sent a command to its QEMU',
  'instance.pausing': 'It was told to pause',
  'instance.paused': 'Its host reports it paused',
  'instance.unpausing': 'It was told to go on',
  'instance.unpaused': 'Its host reports it running again',
  'instance.suspending': 'It was told to save its memory',
  'instance.suspended': 'Its memory is saved, and its run has ended',
  'instance.recovered': 'A pause, unpause or suspend failed, and it is as it was',
  'instance.migrating': 'Room on another host is held for it',
  'instance.migration-progressed': 'A migration began, or one of its ends is ready',
  'instance.migrated': 'The switch-over: only the new run may execute',
  'instance.migration-aborted': 'Only the old run may execute',
  'instance.released': 'The run that a migration left over has ended',
  'instance.job-begun': 'A host was told to work on its disks',
  'instance.job-overdue': 'That took too long, and is being cancelled',
  'instance.job-failed': 'That failed',
  'instance.snapshotted': 'A snapshot was taken',
  'instance.reverted': 'Its disks were put back to a snapshot',
  'instance.snapshot-deleted': 'A snapshot was deleted',
  'instance.captured': 'Its disks were copied out, for an image or an export',
  'instance.cloned': 'A clone of it was made, or it is that clone',
  'instance.backed-up': 'Its disks were read for a backup',
  'instance.restored': 'Its disks hold all of a backup',
  'instance.imported': "Its disks hold all of another platform's machine",
  'instance.disks-changed': 'A volume was attached, detached, grown or moved',
  'instance.scheduled': 'A snapshot was due by its schedule',
  'instance.converted': 'Its disks from 0.1.0 became volumes',
  'instance.stopping': 'It was told to stop or restart',
  'instance.overdue': 'It did not start or stop in time, and its run is to be killed',
  'instance.stopped': 'It has no run, and wants none',
  'instance.failed': 'Its run failed, and it will be tried again',
  'instance.rebooted': 'Its guest crashed, and booted again within the same run',
  'instance.held': 'It could not be started',
  'instance.orphaned': 'Its host fell silent',
  'instance.returned': 'Its host was heard again',
  'instance.broken': 'Its host was fenced, and no other can take it',
  'instance.rehomed': 'A host that has its files, or that it is pinned to, was removed or joined again',
  'instance.destroying': 'Its runs are to be killed, and then it is destroyed',
  'instance.destroyed': 'It has ended for good',
} as const;

export type StepType = keyof typeof INSTANCE_STEPS;

/** What tells its project, user and host from others of the same name. Events of 0.1.0 lack them. */
export type OwnerIds = Readonly<{ projectId: string; userId: string; hostId: string | null }>;

type Summary = Condition &
  Partial<OwnerIds> &
  Readonly<{
    name: string;
    project: string;
    user: string;
    host: string | null;
    run: string | null;
    /** These two are what the guest has, even while a change is pending. */
    cores: number;
    memoryMiB: number;
  }>;

/** What some events say beyond the summary. The fold reads only `spec`. */
export type EventDetails = Readonly<{
  spec?: Partial<InstanceSpec>;
  /** What a live change gives the guest. */
  change?: LiveValues;
  /** It was the guest that changed `cdroms`, by ejecting a disc. */
  ejected?: true;
  addresses?: readonly string[];
  from?: string;
  to?: string;
  job?: string;
  snapshot?: string;
  error?: string;
  execute?: string;
  group?: string;
  health?: string;
  /** How many crashes an `instance.rebooted` stands for. */
  times?: number;
  /** The id of the backup that a job makes or restores, and the name of its store. */
  backup?: string;
  store?: string;
  /** Who wanted a backup that a backup-worker begins: a user, or else a plan. */
  askedBy?: string;
  plan?: string;
}>;

type WithStatus = Summary & Readonly<{ status: Partial<InstanceStatus> }>;

export type StepFact = Fact<StepType, WithStatus & EventDetails, InstanceSecrets>;

export type InstanceFact =
  | Fact<
      'instance.created',
      WithStatus & Readonly<{ spec: InstanceSpec; group?: string; predecessor?: string }>,
      InstanceSecrets
    >
  | StepFact;

/** An instance as a decider knows it, which may be before it is in the log. */
export type InstanceDraft = Pick<Instance, 'id' | 'project' | 'user' | 'spec' | keyof InstanceStatus>;

export const instanceStream = ({ id }: Pick<Instance, 'id'>): string => streamOf('instance', id);

export function conditionOf(state: InstanceState, why: Reason | null, meter: Condition['meter'] = 'off'): Condition {
  return { state, reason: why && describeReason(why), reasonCode: why?.code ?? null, meter };
}

function summarize(
  { spec, project, user }: NewInstance,
  run: Instance['run'],
  applied: Instance['applied'],
  condition: Condition,
): Summary {
  const { name } = spec;
  const [cores, memoryMiB] = [applied?.cores ?? spec.cores, applied?.memoryMiB ?? spec.memoryMiB];
  const { state, reason, reasonCode, meter } = condition;
  const host = run?.host ?? null;
  return { name, project, user, state, reason, reasonCode, host, run: run?.id ?? null, cores, memoryMiB, meter };
}

/** What an instance has before any event has changed it. Stored events build on these values, so they never change. */
export const UNPLACED: InstanceStatus = {
  goal: 'running',
  run: null,
  deadline: null,
  failedOn: [],
  crashes: 0,
  home: null,
  unconverted: null,
  memory: null,
  cpuPool: null,
  hardware: null,
  applied: null,
  defaultCpu: null,
  identity: null,
  migration: null,
  remnants: [],
  snapshots: [],
  scheduledAt: null,
  job: null,
  member: null,
};

type NewInstance = Pick<InstanceDraft, 'id' | 'project' | 'user' | 'spec' | 'goal'> &
  Partial<Pick<InstanceDraft, 'member' | 'home' | 'hardware' | 'defaultCpu' | 'identity' | 'snapshots' | 'job'>> &
  /** The id of the member whose extra disks it takes over. */
  Readonly<{ predecessor?: string }>;

export function created(instance: NewInstance, secrets: InstanceSecrets, reason: Reason | null = null): InstanceFact {
  const { spec, goal, member, predecessor, home, hardware, defaultCpu, identity, snapshots, job } = instance;
  const state = goal === 'stopped' ? 'stopped' : 'pending';
  const summary = summarize(instance, null, null, conditionOf(state, reason));
  const status = {
    goal,
    ...(member && { member }),

    ...(home && { home }),
    ...(defaultCpu && { defaultCpu }),
    ...(snapshots?.length && { snapshots }),
    ...(job && { job }),
    ...(hardware && { hardware }),
    ...(identity && { identity }),
  };
  const data = Object.assign(
    summary,
    { spec, status },
    member && { group: member.group },
    predecessor && { predecessor },
  );
  const fact = { type: 'instance.created', stream: instanceStream(instance), data } as const;
  return secrets.userData === undefined ? fact : { ...fact, private: secrets };
}

export function step(
  type: StepType,
  instance: InstanceDraft,
  condition: Condition,
  changes: Partial<InstanceStatus>,
): StepFact {
  const [run, had] = [or(changes.run, instance.run), or(changes.applied, instance.applied)];
  const applied = had && !run ? appliedAtRest(had, or(changes.memory, instance.memory) !== null) : had;
  const status = applied === had ? changes : { ...changes, applied };
  const summary = summarize(instance, run, applied, condition);
  return { type, stream: instanceStream(instance), data: Object.assign(summary, { status }) };
}

/** A step that leaves its state as it is. */
export function sameStateStep(
  type: StepType,
  instance: Instance,
  status: Partial<InstanceStatus> = {},
  details?: EventDetails,
): StepFact {
  const fact = step(type, instance, instance, status);
  return details ? withDetails(fact, details) : fact;
}

export function withDetails(fact: StepFact, details: EventDetails): StepFact {
  const sizes = { ...details.spec, ...fact.data.status.applied };
  const { name = fact.data.name, cores = fact.data.cores, memoryMiB = fact.data.memoryMiB } = sizes;
  return { ...fact, data: { ...fact.data, ...details, name, cores, memoryMiB } };
}

/** The instance as a step leaves it, but for its place in the log. */
export function instanceAfter(instance: Instance, fact: StepFact, stamp: Stamp = instance): Instance {
  const { data, private: secret } = fact;
  const spec = data.spec ? { ...instance.spec, ...data.spec } : instance.spec;
  const given = secret ? { ...instance.secrets, ...secret } : instance.secrets;
  const secrets = given.migrationKey && data.status.migration === null ? without(given, 'migrationKey') : given;
  return assemble(stamp, data, { spec, secrets }, instance, data.status);
}

const or = <T>(changed: T | undefined, old: T): T => (changed === undefined ? old : changed);

type Standing = Condition & Pick<Instance, 'project' | 'user' | 'userId'>;

/** Every event of an instance comes through here, in every process. Spreading its parts would take several times as long. */
export const assemble = (
  { id, serial, createdAt, position, version }: Stamp,
  { project, user, userId, state, reason, reasonCode, meter }: Standing,
  { spec, secrets }: Pick<Instance, 'spec' | 'secrets'>,
  old: InstanceStatus,
  changed: Partial<InstanceStatus>,
): Instance => ({
  id,
  serial,
  createdAt,
  position,
  version,
  project,
  user,
  userId,
  state,
  reason,
  reasonCode,
  meter,
  spec,
  secrets,
  goal: or(changed.goal, old.goal),
  run: or(changed.run, old.run),
  deadline: or(changed.deadline, old.deadline),
  failedOn: or(changed.failedOn, old.failedOn),
  crashes: or(changed.crashes, old.crashes),
  home: or(changed.home, old.home),
  unconverted: changed.unconverted
    ? { ...old.unconverted, ...changed.unconverted }
    : or(changed.unconverted, old.unconverted),
  memory: or(changed.memory, old.memory),
  cpuPool: or(changed.cpuPool, old.cpuPool),
  hardware: or(changed.hardware, old.hardware),
  applied: or(changed.applied, old.applied),
  defaultCpu: or(changed.defaultCpu, old.defaultCpu),
  identity: or(changed.identity, old.identity),
  migration: or(changed.migration, old.migration),
  remnants: or(changed.remnants, old.remnants),
  snapshots: or(changed.snapshots, old.snapshots),
  job: or(changed.job, old.job),
  scheduledAt: or(changed.scheduledAt, old.scheduledAt),
  member: or(changed.member, old.member),
  skipsTrash: or(changed.skipsTrash, old.skipsTrash),
  claimedBy: or(changed.claimedBy, old.claimedBy),
});

/** The runs that an event tells the log of. A migration's target is one, even if it never takes over. */
export const runsIn = ({ data }: InstanceFact): string[] =>
  [data.run, data.status.migration?.target.id].filter((run) => typeof run === 'string');

export const NO_SECRETS: InstanceSecrets = {};

/** For a decider that goes on with an instance which it has just made. It has no place in the log yet. */
export function instanceMadeBy({ stream, data }: Extract<InstanceFact, { type: 'instance.created' }>): Instance {
  const stamp = { id: idOf(stream), serial: 0, createdAt: 0, position: 0, version: 0 };
  return assemble(stamp, data, { spec: data.spec, secrets: NO_SECRETS }, UNPLACED, data.status);
}

export function evolveInstance(instance: Instance | undefined, event: InstanceFact & Logged): Instance {
  if (event.type === 'instance.created') {
    const { spec, status } = event.data;
    return assemble(firstStamp(event), event.data, { spec, secrets: event.private ?? NO_SECRETS }, UNPLACED, status);
  }
  assert(instance, `${event.stream}: ${event.type} came before instance.created`);
  const { id, serial, createdAt } = instance;
  return instanceAfter(instance, event, { id, serial, createdAt, position: event.position, version: event.version });
}
