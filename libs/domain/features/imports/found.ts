// The middle of an import. Its host has read the files, and what it says is checked as a request would be.
import { isRefused, type Refused } from '../../basics/refusal';
import type { Cluster, ClusterFact, Context } from '../../cluster';
import type { Host } from '../../entities/host/host';
import { type ImportJob, jobFact } from '../../entities/job/job';
import type { FoundMachine } from '../../values/import';
import { heldFor, workOf } from '../jobs/begin';
import { jobEnded } from '../jobs/end';
import { checkRoom } from '../volumes/space';
import { make, totalMiBOf } from './make';
import { planImport } from './plan';

function goOn(
  cluster: Cluster,
  job: ImportJob,
  host: Host,
  machine: FoundMachine,
  context: Context,
): ClusterFact[] | Refused {
  const { id, project, user } = job;
  const { wishes, staging } = job.work.import;
  const plan = planImport(cluster, { project, wishes, machine });
  if (isRefused(plan)) return plan;
  const moreMiB = totalMiBOf(plan) - (staging.pool === plan.pool ? staging.sizeMiB : 0);
  const made =
    checkRoom(cluster, { pool: plan.pool, host: host.name }, moreMiB, 'pool') ??
    make(cluster, { project, plan, heldMiB: staging.sizeMiB }, { ...context, actor: user });
  if (isRefused(made)) return made;
  const details = { import: { ...job.work.import, plan }, isNew: true } as const;
  const named = { ...job, subject: { ...job.subject, name: plan.name } };
  if (wishes.pretend) return [jobFact('job.done', { ...named, state: 'done' }, { work: { ...job.work, ...details } })];
  const { facts, instance, volumes } = made;
  const filling = { id, kind: 'import', host, volumes, instance, details } as const;
  const subject = { ...named.subject, id: instance?.id ?? volumes[0]?.id ?? null };
  return [
    ...facts,
    jobFact('job.progressed', { ...job, subject }, { work: workOf(filling) }),
    ...heldFor(cluster, filling),
  ];
}

/** Makes the instance and its volumes, for the host to fill. If they are refused, that is why the job fails. */
export function takeFound(
  cluster: Cluster,
  job: ImportJob,
  host: Host,
  machine: FoundMachine,
  context: Context,
): ClusterFact[] {
  const facts = goOn(cluster, job, host, machine, context);
  return isRefused(facts) ? [jobEnded(job, { error: facts.refusal.detail, digests: [] })] : facts;
}
