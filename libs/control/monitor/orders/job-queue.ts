import type { Instance } from '#libs/domain';

/** Keeps a host's orders inside one message. */
const MAX_JOBS = 16;

type Entry = Readonly<{ instance: Instance; job: NonNullable<Instance['job']> }>;

/** A host is given its oldest jobs, so that one which has been ordered stays ordered until it ends. */
export function splitJobQueue(instances: Iterable<Instance>): Readonly<Record<'ordered' | 'waiting', Entry[]>> {
  const all = [...instances]
    .flatMap((instance) => (instance.job ? { instance, job: instance.job } : []))
    .sort((a, b) => a.job.since - b.job.since);
  return { ordered: all.slice(0, MAX_JOBS), waiting: all.slice(MAX_JOBS) };
}
