import type { ReactNode } from 'react';
import { type JobView, routes } from '#libs/contract';
import { isUnderWay, jobCondition, jobProgressOf } from '#libs/notation';
import { useList } from '../live/reads';
import { Action } from '../parts/action';
import { HostLink, InstanceLink, ScopedLink, StoreLink, volumePath } from '../parts/links';
import { Bar, State, Time } from '../parts/marks';
import { Section } from '../parts/page';
import { byId, type Column, Table } from '../parts/table';
import { addressOf, useScope } from '../shell/scope';

type Props = Readonly<{ job: JobView }>;

function Subject({ job: { subject, subjectKind, subjectId, project } }: Props): ReactNode {
  if (subjectKind === 'store') return <StoreLink name={subject} />;
  if (subjectId === null || project === null || subjectKind === 'image') return subject;
  const to = { id: subjectId, name: subject, project };
  return subjectKind === 'instance' ? (
    <InstanceLink to={to} />
  ) : (
    <ScopedLink path={volumePath(to)}>{subject}</ScopedLink>
  );
}

function Standing({ job }: Props): ReactNode {
  const { doneBytes, totalBytes, reason } = job;
  if (!isUnderWay(job) || doneBytes === null) return reason ?? jobProgressOf(job);
  return (
    <>
      {totalBytes !== null && <Bar role="progressbar" label="Progress" value={doneBytes} of={totalBytes} tone="busy" />}
      {jobProgressOf(job)}
    </>
  );
}

/** `Cancel` is what closes a dialog. */
export const CallOff = ({ job }: Props): ReactNode =>
  isUnderWay(job) && (
    <Action
      route={routes.cancelJob}
      label="Cancel job"
      look="destructive"
      question={`Cancel the ${job.kind} of ${job.subject}?`}
      effect="What it has done so far is undone. If it is nearly done, it may finish all the same."
      request={() => addressOf(job)}
    />
  );

const columnsFor = (isOfAll: boolean, isOfOne: boolean): readonly (Column<JobView> | false)[] => [
  { title: 'Kind', cell: ({ kind }) => kind, order: ({ kind }) => kind, kind: 'prose', widthRem: 9 },
  !isOfOne && { title: 'Subject', cell: (job) => <Subject job={job} />, order: ({ subject }) => subject },
  { title: 'State', cell: (job) => <State is={jobCondition(job)} />, order: ({ state }) => state, widthRem: 7.5 },
  { title: 'Progress', cell: (job) => <Standing job={job} />, kind: 'minor prose', widthRem: isOfOne ? undefined : 10 },
  {
    title: 'Host',
    cell: ({ host }) => host && <HostLink name={host} />,
    kind: 'minor',
    widthRem: isOfOne ? 8 : undefined,
  },
  isOfAll &&
    !isOfOne && {
      title: 'Project',
      cell: ({ project }) => project,
      order: ({ project }) => project ?? '',
      kind: 'minor',
    },
  { title: 'Began', cell: ({ createdAt }) => <Time of={createdAt} />, kind: 'minor', widthRem: 11 },
  { title: 'Actions', cell: (job) => <CallOff job={job} />, kind: 'controls', widthRem: 7.5 },
];

export function JobTable({
  jobs,
  isOfOne = false,
}: Readonly<{ jobs: readonly JobView[]; isOfOne?: boolean }>): ReactNode {
  const columns = columnsFor(useScope().project === undefined, isOfOne);
  return <Table label="Jobs" rows={jobs} columns={columns} keyOf={byId} />;
}

const LATEST = 10;

type AboutProps = Readonly<{ title?: string; subject: Readonly<{ id: string; project: string } | { store: string }> }>;

/** A job that fails after its request was answered shows here. */
export function JobsAbout({ title = 'Its latest jobs', subject }: AboutProps): ReactNode {
  // A backup of the control plane has just the name of its store, which an instance may have too.
  const isStore = 'store' in subject;
  const query = isStore
    ? { allProjects: true, subject: subject.store }
    : { project: subject.project, subject: subject.id };
  const found = useList(routes.listJobs, { ...query, at: useScope().at }).data ?? [];
  const jobs = found.filter(({ subjectKind }) => (subjectKind === 'store') === isStore);
  return (
    jobs.length > 0 && (
      <Section title={title}>
        <JobTable jobs={jobs.slice(-LATEST).reverse()} isOfOne />
      </Section>
    )
  );
}
