import { type ReactNode, useMemo } from 'react';
import { type JobView, routes } from '#libs/contract';
import { isUnderWay, JOB_STATES } from '#libs/notation';
import { everyItem, useInScope } from '../live/reads';
import { Filtered } from '../parts/filters';
import { Empty, Loaded, Page } from '../parts/page';
import type { Search } from '../parts/search';
import { JobTable } from './job-table';

const SEARCH: Search<JobView> = {
  noun: 'job',
  hint: 'Search by kind, subject, host or user',
  states: JOB_STATES,
  textsOf: (each) => [each.kind, each.subject, each.host, each.user, each.project],
};

const underWayThenNewest = (jobs: readonly JobView[]): JobView[] =>
  jobs.toReversed().sort((a, b) => Number(isUnderWay(b)) - Number(isUnderWay(a)));

function Found({ jobs }: Readonly<{ jobs: readonly JobView[] }>): ReactNode {
  const ordered = useMemo(() => underWayThenNewest(jobs), [jobs]);
  if (jobs.length === 0) return <Empty title="No jobs">A job is long work on data, such as a move or a backup.</Empty>;
  return (
    <Filtered search={SEARCH} among={ordered}>
      {(found) => <JobTable jobs={found} />}
    </Filtered>
  );
}

export function JobsPage(): ReactNode {
  const read = useInScope('jobs', (client, query, signal) => everyItem(client, routes.listJobs, { query, signal }));
  return (
    <Page title="Jobs">
      <Loaded read={read}>{(jobs) => <Found jobs={jobs} />}</Loaded>
    </Page>
  );
}
