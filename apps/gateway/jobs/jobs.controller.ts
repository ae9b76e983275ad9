import { Controller } from '@nestjs/common';
import { DEFAULT_WAIT_SECONDS, JobList, JobView, routes } from '#libs/contract';
import { Cluster, findJob, type Job, jobStateOf, notFound } from '#libs/domain';
import { isAdmin } from '../access/caller';
import { pageOf } from '../http/paging';
import { invalid, orThrow } from '../http/problems';
import { hangUpSignal, In, type Input, Serve } from '../http/serve';
import { ClusterReader } from '../shared/cluster-reader';
import { Commands } from '../shared/commands';
import { Timeline } from '../shared/timeline';
import { Views } from '../shared/views';
import { JobWaits } from './job-waits';

@Controller()
export class JobsController {
  constructor(
    private readonly commands: Commands,
    private readonly reader: ClusterReader,
    private readonly timeline: Timeline,
    private readonly views: Views,
    private readonly waits: JobWaits,
  ) {}

  @Serve(routes.listJobs)
  list(@In() input: Input<typeof routes.listJobs>): Promise<JobList> {
    const { state, subject } = input.query;
    return this.timeline.asOf(input, ({ cluster, views }) => {
      const isListed = this.reader.listed(input.query, cluster);
      const matches = (job: Job): boolean =>
        (job.project === null ? isAdmin(input) : isListed({ project: job.project })) &&
        (state?.includes(jobStateOf(cluster, job)) ?? true) &&
        (subject === undefined ||
          job.subject.id === subject ||
          job.subject.name.toLowerCase() === subject.toLowerCase());
      return pageOf(cluster.jobs.values(), input.query, (job) => views.job(job), matches);
    });
  }

  @Serve(routes.getJob)
  async show(@In() input: Input<typeof routes.getJob>): Promise<JobView> {
    const { wait, at, timeout = DEFAULT_WAIT_SECONDS } = input.query;
    const findIn = (cluster: Cluster): Job => {
      const job = orThrow(findJob(cluster, { project: this.reader.projectIn(cluster, input.query), job: input.ref }));
      return orThrow<Job>(job.project !== null || isAdmin(input) ? job : notFound('job', input.ref));
    };
    if (wait && at !== undefined) throw invalid('wait', 'the past does not change');
    if (!wait) return this.timeline.asOf(input, ({ cluster, views }) => views.job(findIn(cluster)));
    const isThere = (job: Job): boolean => wait.includes(jobStateOf(this.reader.cluster, job));
    return this.views.job(
      await this.waits.until(findIn(this.reader.cluster), isThere, timeout * 1000, hangUpSignal(input)),
    );
  }

  @Serve(routes.cancelJob)
  cancel(@In() input: Input<typeof routes.cancelJob>): Promise<JobView> {
    const command = { type: 'CancelJob', project: this.reader.project(input.query), job: input.ref } as const;
    return this.commands.show('job', input, command, ({ entity }, { views }) => views.job(entity));
  }
}
