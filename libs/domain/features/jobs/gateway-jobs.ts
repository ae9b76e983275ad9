// Jobs that a gateway does. Their result is a command of its own, which ends them.
import { idOf } from '../../basics/entity';
import { refuse } from '../../basics/refusal';
import { accept, Cluster, type Context, type Decider, type Decision } from '../../cluster';
import type { JobSubject, Work } from '../../entities/job/job';
import { GATEWAY_JOB_KINDS } from '../../values/job-kind';
import { jobsCreated } from './begin';
import { jobEnded } from './end';

export type BeginGatewayJob = Readonly<{
  project: string;
  kind: (typeof GATEWAY_JOB_KINDS)[number];
  subject: Omit<JobSubject, 'id'>;
  url?: string;
  image?: Work['image'];
}>;

const MAX_PER_PROJECT = 32;

export function beginGatewayJob(
  cluster: Cluster,
  { project, kind, subject, url, image }: BeginGatewayJob,
  { newId }: Context,
): Decision {
  if (cluster.jobs.on(null).filter((job) => job.project === project).length >= MAX_PER_PROJECT)
    return refuse('conflict', `a project has at most ${MAX_PER_PROJECT} images and imports under way`);
  const job = {
    id: newId(),
    kind,
    project,
    subject: { ...subject, id: null },
    host: null,
    work: { volumes: [], instances: [], image },
  };
  return accept(jobsCreated(cluster, [url === undefined ? job : { ...job, secrets: { url } }]));
}

export function endGatewayJob(
  { jobs }: Cluster,
  { job: id, error }: Readonly<{ job: string; error: string | null }>,
): Decision {
  const job = jobs.get(id);
  return accept(job?.state === 'running' && job.host === null ? [jobEnded(job, { error, digests: [] })] : []);
}

/** With `endsJob`, the command is that job's result. So it happens once, and not after the job was cancelled. */
export const endingJob =
  <Command extends Readonly<{ project: string }>>(
    decider: Decider<Command>,
  ): Decider<Command & Readonly<{ endsJob?: string }>> =>
  (cluster, command, context) => {
    if (command.endsJob === undefined) return decider(cluster, command, context);
    const job = cluster.jobs.get(command.endsJob);
    if (job?.state !== 'running' || job.host !== null || job.project !== command.project)
      return refuse('conflict', job?.reason ?? 'its job has ended');
    const decision = decider(cluster, command, context);
    if (!decision.ok) return decision;
    const [made] = decision.facts;
    const name = made && 'name' in made.data ? made.data.name : job.subject.name;
    const subject = { ...job.subject, name, id: idOf(decision.subjects[0] ?? '') };
    return { ...decision, facts: [...decision.facts, jobEnded({ ...job, subject }, { error: null, digests: [] })] };
  };
