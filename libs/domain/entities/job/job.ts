// Work whose length depends on data. How far it has come is reported, and never logged.
import assert from 'node:assert';
import { type Fact, firstStamp, type Logged, nextStamp, type Stamp, streamOf } from '../../basics/entity';
import type { EntityKind } from '../../basics/kind';
import { IndexedRegistry } from '../../basics/registry';
import type { Devices } from '../../values/hardware';
import type { Firmware } from '../../values/instance-spec';
import type { JobKind } from '../../values/job-kind';
import type { Snapshot } from '../../values/snapshot';

export const JOB_STATES = ['queued', 'running', 'done', 'failed', 'cancelled'] as const;

export type JobSubject = Readonly<{ kind: 'instance' | 'volume' | 'image'; id: string | null; name: string }>;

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
}>;

type Summary = Readonly<{
  kind: JobKind;
  project: string;
  subject: JobSubject;
  /** That it is still `queued` is worked out from the jobs ahead of it. */
  state: Exclude<(typeof JOB_STATES)[number], 'queued'>;
  reason: string | null;
  /** Null if a gateway does it. */
  host: string | null;
}>;

type Status = Readonly<{
  work: Work;
  /** Why it is being called off. */
  cancelling: Readonly<{ why: string; asked: boolean }> | null;
  /** The blobs that a capture made, in the order of its volumes. */
  digests: readonly string[];
}>;

/** `key` lets one host fetch from another. A fetch's `url` may hold a password. */
export type JobSecrets = Readonly<{ key?: string; url?: string }>;

export type JobDraft = Readonly<{ id: string }> & Summary & Status;

export type Job = Stamp &
  JobDraft &
  Readonly<{ user: string; endedAt: number | null; secrets: JobSecrets; removed: boolean }>;

const JOB_EVENTS = {
  'job.created': 'A job was begun',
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

function evolveJob(job: Job | undefined, event: JobFact & Logged): Job {
  const { status, ...summary } = event.data;
  const removed = event.type === 'job.forgotten';
  if (event.type === 'job.created') {
    assert(status.work, `${event.stream} has no work`);
    const own = { user: event.actor, endedAt: null, secrets: event.private ?? {}, removed };
    return { ...firstStamp(event), ...summary, work: status.work, cancelling: null, digests: [], ...own };
  }
  assert(job, `${event.stream}: ${event.type} came before job.created`);
  const ended = summary.state !== 'running' && { endedAt: job.endedAt ?? event.at, secrets: {} };
  return { ...job, ...nextStamp(event), ...summary, ...status, ...ended, removed };
}

const RUNNING = 'running';

function ownersOf({ state, project, host, work }: Job): string[] {
  if (state !== 'running') return [`ended/${project}`];
  const hosts = [`host/${host ?? ''}`, ...(work.from === undefined ? [] : [`from/${work.from}`])];
  return [RUNNING, ...hosts, ...work.volumes, ...(work.targets ?? [])];
}

/** The jobs that are under way, and each project's latest that have ended. Every list is in order of arrival. */
export class Jobs extends IndexedRegistry<Job> {
  constructor() {
    super(({ id, project }) => ({ name: id, project }), ownersOf);
  }

  get running(): Job[] {
    return this.of(RUNNING);
  }

  /** With null, those of the gateways. */
  on(host: string | null): Job[] {
    return this.of(`host/${host ?? ''}`);
  }

  /** The moves that fetch from this host. */
  from(host: string): Job[] {
    return this.of(`from/${host}`);
  }

  onVolume(id: string): Job | undefined {
    return this.of(id)[0];
  }

  endedIn(project: string): Job[] {
    return this.of(`ended/${project}`);
  }
}

export const JOB_KIND: EntityKind<Job, JobFact, Jobs> = {
  events: JOB_EVENTS,
  evolve: evolveJob,
  newRegistry: () => new Jobs(),
};
