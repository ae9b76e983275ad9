import type { JobView } from '#libs/contract';
import { age, aside, jobCondition, jobProgressOf, moment } from '#libs/notation';
import { type Line, sheet, table } from '../core/output';

/** Ages count up to `now`. */
export const jobTableAt = (now: number): ((items: readonly JobView[]) => Line[]) =>
  table<JobView>({
    ID: ({ id }) => id,
    KIND: ({ kind }) => kind,
    SUBJECT: ({ subject }) => subject,
    STATE: jobCondition,
    HOST: ({ host }) => host,
    AGE: ({ createdAt }) => age(createdAt, now),
    PROGRESS: jobProgressOf,
    REASON: ({ reason }) => reason,
  });

export const jobSheet = (job: JobView): Line[] =>
  sheet({
    Kind: job.kind,
    Subject: `${job.subjectKind} ${job.subject}`,
    State: jobCondition(job),
    Reason: job.reason,
    Progress: jobProgressOf(job),
    Notes: { lines: job.notes ?? [] },
    Host: job.host,
    Project: job.project,
    Began: `${moment(job.createdAt)} by ${job.user}`,
    Ended: job.endedAt && moment(job.endedAt),
    Id: job.id,
  });

/** The kinds whose names do not read as nouns. */
const WORK: Readonly<Partial<Record<JobView['kind'], string>>> = {
  verify: 'verification of a backup of',
  'get-file': 'reading of a file from a backup of',
  'control-plane-backup': 'backup of the control plane to',
  'open-store': 'opening of',
};

/** Such as `the move of data is running (copying: 1 GiB of 4 GiB)`. */
export const jobStatusLine = (job: JobView): Line => [
  `the ${WORK[job.kind] ?? `${job.kind} of`} ${job.subject} ${job.state === 'failed' ? 'has' : 'is'} `,
  jobCondition(job),
  aside(jobProgressOf(job)),
  job.reason ? `: ${job.reason}` : '',
];
