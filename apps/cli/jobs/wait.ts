// Follows jobs. Some routes answer at once and name their job, and the others answer only when it has ended.
import { type InstanceView, type JobView, routes, type VolumeView } from '#libs/contract';
import { isUnderWay } from '#libs/notation';
import { AdvisedFailure, meanwhile, poll, POLL_PAUSE_MS, type Session, type WaitOptions } from '../core';
import { render } from '../core/output';
import { jobStatusLine } from './views';

export const PROGRESS_SPACING_MS = 2000;

export const jobAdvice = (id: string): string =>
  `Wait for it with \`drover job wait ${id}\`, or call it off with \`drover job cancel ${id}\`.`;

/** Every job of a backup-worker is queued for a moment, and to say so would suggest that none runs. */
export const onceBegun = (session: Session, id: string, timeoutMs = Infinity): Promise<JobView> =>
  session.call(routes.getJob, { ref: id, query: { wait: ['running'], timeout: Math.min(1, timeoutMs / 1000) } });

/** Gives the job once it has ended, or as it is when the time is up. */
export function followToEnd(session: Session, id: string, timeoutMs: number | undefined): Promise<JobView> {
  const read = (): Promise<JobView> => session.call(routes.getJob, { ref: id });
  return poll(session, {
    goesOn: `The job goes on. ${jobAdvice(id)}`,
    timeoutMs,
    first: onceBegun(session, id, timeoutMs),
    next: read,
    progressOf: (job) => (isUnderWay(job) ? jobStatusLine(job) : undefined),
    spacingMs: PROGRESS_SPACING_MS,
  });
}

export function jobFailure(job: JobView): AdvisedFailure | undefined {
  if (job.state === 'done') return undefined;
  const status = render(jobStatusLine(job));
  return isUnderWay(job)
    ? new AdvisedFailure(`The time is up, and ${status}`, `Nothing was undone. ${jobAdvice(job.id)}`)
    : new AdvisedFailure(status);
}

/** For a job that was asked to stop. */
export function cancelFailure(job: JobView): AdvisedFailure | undefined {
  if (job.state === 'done') return new AdvisedFailure(`The ${job.kind} finished before it could be called off.`);
  if (!isUnderWay(job)) return undefined;
  return new AdvisedFailure('The time is up, and its host has not yet undone it.', 'Wait on with the same command.');
}

type Subject = InstanceView | VolumeView;

export const jobIdOf = (subject: Subject): string | null => ('jobId' in subject ? subject.jobId : subject.job);

type Work<View> = Readonly<{
  /** Calls a route that answers when its job has ended. */
  send: (signal: AbortSignal) => Promise<View>;
  /** Reads what that route answers with. */
  look: (signal?: AbortSignal) => Promise<View>;
}>;

type Outcome<View> = Readonly<{ view: View; unfinished?: JobView }>;

/** A job outlives its client, so the way not to wait is to hang up once the job is seen to have begun. */
async function send<View extends Subject>(session: Session, work: Work<View>, waitMs: number): Promise<Outcome<View>> {
  const deadline = performance.now() + waitMs;
  // Whatever is wrong with a look, the answer will tell.
  const earlier = await work.look().then(jobIdOf, () => null);
  const hangUp = new AbortController();
  return new Promise<Outcome<View>>((resolve, reject) => {
    async function look(signal: AbortSignal): Promise<void> {
      const view = await work.look(signal);
      const id = jobIdOf(view);
      if (id === null || id === earlier) return;
      const job = await session.call(routes.getJob, { ref: id, signal });
      if (signal.aborted || !isUnderWay(job)) return;
      if (performance.now() >= deadline) resolve({ view, unfinished: job });
      else session.terminal.progress(jobStatusLine(job), PROGRESS_SPACING_MS);
    }
    meanwhile(work.send(hangUp.signal), POLL_PAUSE_MS, (signal) => look(signal).catch(() => undefined)).then(
      (view) => resolve({ view }),
      reject,
    );
  }).finally(() => hangUp.abort());
}

/** Waits for the answer with the progress of its job. With `noWait` it gives the subject as the job has it. */
export async function sendAndFollow<View extends Subject>(
  session: Session,
  work: Work<View>,
  { noWait, timeoutMs = Infinity }: WaitOptions,
): Promise<View> {
  const { view, unfinished } = await session.waitFor('The job goes on. Look with `drover job list`.', () =>
    send(session, work, noWait ? 0 : timeoutMs),
  );
  if (!unfinished) return view;
  const failure = noWait ? undefined : jobFailure(unfinished);
  if (failure) throw failure;
  session.remark(`The ${unfinished.kind} has begun. ${jobAdvice(unfinished.id)}`);
  return view;
}
