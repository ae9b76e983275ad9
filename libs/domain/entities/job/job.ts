// Work whose length depends on data. How far it has come is reported, and never logged.
import assert from 'node:assert';
import { type Fact, firstStamp, type Logged, nextStamp, type Stamp, streamOf } from '../../basics/entity';
import type { EntityKind } from '../../basics/kind';
import { IndexedRegistry } from '../../basics/registry';
import type { Devices } from '../../values/hardware';
import type { ImportWork } from '../../values/import';
import type { Firmware } from '../../values/instance-spec';
import { isWorkerKind, type JobKind } from '../../values/job-kind';
import type { Snapshot } from '../../values/snapshot';

export const JOB_STATES = ['queued', 'running', 'done', 'failed', 'cancelled'] as const;

export const JOB_SUBJECT_KINDS = ['instance', 'volume', 'image', 'store'] as const;

export type JobSubject = Readonly<{ kind: (typeof JOB_SUBJECT_KINDS)[number]; id: string | null; name: string }>;

export type MemoryFile = Readonly<{ id: string; storage: string }>;

/** What a job is to do. Each kind has some of these. */
export type Work = Readonly<{
  /** The ids of the volumes that it works on. They take no other job meanwhile. */
  volumes: readonly string[];
  /** The instance that has them, and then any that a clone makes. None of them is placed meanwhile. */
  instances: readonly string[];
  snapshot?: Snapshot;
  /** For each volume, the volume that a clone fills, or the disk in which a revert keeps what it overwrites. */
  targets?: readonly string[];
  /** Saved memory that is copied for the instance to resume from. */
  memory?: Readonly<{ from: MemoryFile; to: MemoryFile }>;
  /** The host that a move fetches the volumes from. */
  from?: string;
  /** The move is of a running guest, which goes on with the copy before the log knows. So no fence may call it off. */
  isLive?: true;
  /** The sizes that the volumes grow to. */
  sizesMiB?: readonly number[];
  /** What the guest is to call an attached volume, and its devices after an attach or a detach. */
  shortName?: string;
  devices?: Devices;
  /** How a gateway stores an image. It checks a fetch by `checksum`, or captures the instance that has the id `from`. */
  image?: Readonly<{ from?: string; checksum?: string; format?: string; description?: string; firmware?: Firmware }>;
  /** The gateway's job that a capture is for. */
  partOf?: string;
  /** The name of the store that a backup-worker uses, and then that of any which it copies to. */
  stores?: readonly string[];
  /** The ids of the backups that it makes or uses. None of them is deleted meanwhile. */
  backups?: readonly string[];
  /** The id of the plan that it is for. */
  plan?: string;
  /** Who wanted a backup that has begun. The events from then on name its backup-worker or its host. */
  asker?: Readonly<{ askedBy?: string; plan?: string }>;
  /** For each volume of a restore, the backup's disk that fills it. */
  filling?: readonly Readonly<{ name: string; sizeMiB: number }>[];
  /** A restore in place puts the state of a TPM beside its first volume. */
  bringsTpmState?: true;
  import?: ImportWork;
  /** A restore or an import has made its instance or its volume, which goes if that fails. */
  isNew?: true;
  /** What a restore in place overwrites is deleted at once. */
  skipsTrash?: true;
  /** A check reads all the data. */
  readData?: true;
  /** The file to get from a backup. */
  file?: Readonly<{ path: string; disk: string; partition?: string }>;
}>;

type Summary = Readonly<{
  kind: JobKind;
  /** Null for a job on a store, which is for admins. */
  project: string | null;
  subject: JobSubject;
  /** That it is still `queued` is worked out from the jobs ahead of it. */
  state: Exclude<(typeof JOB_STATES)[number], 'queued'>;
  reason: string | null;
  /** Null if a gateway or a backup-worker does it with no host, and for a backup until it begins. */
  host: string | null;
}>;

type Status = Readonly<{
  work: Work;
  /** Why it is being called off. */
  cancelling: Readonly<{ why: string; asked: boolean }> | null;
  /** The blobs that a capture made, in the order of its volumes. */
  digests: readonly string[];
  /** The backup-worker that has taken it on, and how many have. Once that has `finished`, only its host has more to do. */
  claim: Readonly<{ worker: string; attempt: number; finished: boolean }> | null;
}>;

/** `key` lets one host fetch from another. A fetch's `url` may hold a password. */
export type JobSecrets = Readonly<{ key?: string; url?: string }>;

export type JobDraft = Readonly<{ id: string }> & Summary & Status;

export type Job = Stamp &
  JobDraft &
  Readonly<{ user: string; endedAt: number | null; secrets: JobSecrets; removed: boolean }>;

/** The import of another platform's machine. */
export type ImportJob = Job & Readonly<{ project: string; host: string; work: Readonly<{ import: ImportWork }> }>;

export const isImport = (job: Job): job is ImportJob => job.work.import !== undefined;

/** It is an import whose host has yet to say what its files hold. */
export const awaitsFiles = ({ work }: Job): boolean => work.import?.plan === null;

export const takesFiles = (job: Job): boolean => awaitsFiles(job) && job.state === 'running';

const JOB_EVENTS = {
  'job.created': 'A job was begun',
  'job.claimed': 'A backup-worker took it on',
  'job.progressed': 'It has come to its next step, or its backup-worker has done its part',
  'job.cancelling': 'It is being called off, or was handed to another host for that',
  'job.done': 'It succeeded',
  'job.failed': 'It failed',
  'job.cancelled': 'It was called off, as somebody asked',
  'job.forgotten': 'It ended long ago, and is no longer listed',
} as const;

export type JobFact = Fact<keyof typeof JOB_EVENTS, Summary & Readonly<{ status: Partial<Status> }>, JobSecrets>;

export function jobFact(type: JobFact['type'], job: JobDraft, status: Partial<Status> = {}): JobFact {
  const { kind, project, subject, state, reason, host } = job;
  return { type, stream: streamOf('job', job.id), data: { kind, project, subject, state, reason, host, status } };
}

export const NEW_JOB = { cancelling: null, digests: [], claim: null } as const;

function evolveJob(job: Job | undefined, event: JobFact & Logged): Job {
  const { status, ...summary } = event.data;
  const removed = event.type === 'job.forgotten';
  if (event.type === 'job.created') {
    assert(status.work, `${event.stream} has no work`);
    const own = { user: event.actor, endedAt: null, secrets: event.private ?? {}, removed };
    return { ...firstStamp(event), ...summary, ...NEW_JOB, work: status.work, ...own };
  }
  assert(job, `${event.stream}: ${event.type} came before job.created`);
  const ended = summary.state !== 'running' && { endedAt: job.endedAt ?? event.at, secrets: {} };
  return { ...job, ...nextStamp(event), ...summary, ...status, ...ended, removed };
}

const RUNNING = 'running';

const [WAITING, CLAIMED] = ['waiting', 'claimed'];

function workerKeysOf({ work, claim, cancelling }: Job): string[] {
  const { stores = [], backups = [] } = work;
  const uses = [...stores.map((store) => `store/${store}`), ...backups.map((backup) => `backup/${backup}`)];
  return cancelling || claim?.finished ? [] : [claim ? CLAIMED : WAITING, ...uses];
}

function ownersOf(job: Job): string[] {
  const { kind, state, project, host, work } = job;
  if (state !== 'running') return [`ended/${project ?? ''}`];
  return [
    RUNNING,
    ...(host === null && isWorkerKind(kind) ? [] : [`host/${host ?? ''}`]),
    ...(work.from === undefined ? [] : [`from/${work.from}`]),
    ...(isWorkerKind(kind) ? workerKeysOf(job) : []),
    ...(work.import ? [`staging/${work.import.staging.pool}`] : []),
    ...work.volumes,
    ...(work.targets ?? []),
  ];
}

/** The jobs that are under way, and each project's latest that have ended. Every list is in order of arrival. */
export class Jobs extends IndexedRegistry<Job> {
  constructor() {
    super(({ id, project }) => ({ name: id, project: project ?? undefined }), ownersOf);
  }

  get running(): Job[] {
    return this.of(RUNNING);
  }

  /** Those that no backup-worker has taken on yet. */
  get waiting(): Job[] {
    return this.of(WAITING);
  }

  /** Those that a backup-worker is doing. */
  get claimed(): Job[] {
    return this.of(CLAIMED);
  }

  get hasWorkerJobs(): boolean {
    return this.hasAnyOf(WAITING) || this.hasAnyOf(CLAIMED);
  }

  /** Those that wait or are claimed, by its name. */
  usingStore(store: string): Job[] {
    return this.of(`store/${store}`);
  }

  usingBackup(id: string): Job[] {
    return this.of(`backup/${id}`);
  }

  /** With null, those of the gateways. */
  on(host: string | null): Job[] {
    return this.of(`host/${host ?? ''}`);
  }

  /** The moves that fetch from this host. */
  from(host: string): Job[] {
    return this.of(`from/${host}`);
  }

  /** What the files of imports may take of a pool on that host, or with null, of a shared one. */
  stagedMiB(pool: string, host: string | null): number {
    if (this.size === 0) return 0;
    const staging = this.of(`staging/${pool}`).filter((job) => host === null || job.host === host);
    return staging.reduce((sum, { work }) => sum + (work.import?.staging.sizeMiB ?? 0), 0);
  }

  onVolume(id: string): Job | undefined {
    return this.of(id)[0];
  }

  endedIn(project: string | null): Job[] {
    return this.of(`ended/${project ?? ''}`);
  }
}

export const JOB_KIND: EntityKind<Job, JobFact, Jobs> = {
  events: JOB_EVENTS,
  evolve: evolveJob,
  newRegistry: () => new Jobs(),
};
