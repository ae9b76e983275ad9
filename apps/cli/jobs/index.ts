import { routes } from '#libs/contract';
import { JOB_STATES } from '#libs/notation';
import { allProjects, noun, verb, WAIT_INPUTS } from '../core';
import { argument, commaList, option } from '../core/input';
import { parseChoice, parseRef } from '../core/input/values';
import { withProjects } from '../core/output';
import { at, listAt, markPast } from '../events/at';
import { jobSheet, jobStatusLine, jobTableAt } from './views';
import { cancelFailure, followToEnd, jobFailure } from './wait';

const ref = argument('<job>', "The job's id", parseRef);

const list = verb({
  name: 'list',
  summary: 'List the jobs under way, and the latest that have ended',
  route: routes.listJobs,
  inputs: {
    state: commaList('--state <states>', 'Show only these states, such as queued,running', parseChoice(JOB_STATES)),
    subject: option('--subject <name>', 'Show only the jobs about this instance, volume, image or store', parseRef),
    allProjects,
    at,
  },
  examples: ['job list', 'job list --state queued,running --all-projects', 'job list --subject data'],
  async run(session, query) {
    const none = Object.values(query).some(Boolean) ? 'No job matches.' : 'No jobs.';
    const all = await listAt(query.at, (page) => session.call(routes.listJobs, { query: { ...query, ...page } }));
    await session.showList(all, withProjects(jobTableAt(markPast(session, all)), query.allProjects), none);
  },
});

const show = verb({
  name: 'show',
  summary: 'Show a job',
  route: routes.getJob,
  inputs: { ref, at },
  examples: ['job show JOB'],
  async run(session, { ref: given, ...query }) {
    const found = await session.call(routes.getJob, { ref: given, query });
    markPast(session, found);
    session.show(found, jobSheet);
  },
});

const wait = verb({
  name: 'wait',
  summary: 'Wait for a job to end',
  details: 'It exits with 1 unless the job is done.',
  route: routes.getJob,
  inputs: { ref, timeoutMs: WAIT_INPUTS.timeoutMs },
  examples: ['job wait JOB', 'job wait JOB --timeout 30m'],
  async run(session, { ref: given, timeoutMs }) {
    const last = await followToEnd(session, given, timeoutMs);
    const failure = jobFailure(last);
    session.show(last, () =>
      failure ? [] : [jobStatusLine(last), ...(last.notes ?? []).map((note) => `note: ${note}`)],
    );
    if (failure) throw failure;
  },
});

const cancel = verb({
  name: 'cancel',
  summary: 'Call off a job, and wait until it is undone',
  details: 'A job that is nearly done may finish all the same. It then exits with 1.',
  route: routes.cancelJob,
  inputs: { ref, ...WAIT_INPUTS },
  examples: ['job cancel JOB'],
  async run(session, { ref: given, noWait, timeoutMs }) {
    const asked = await session.call(routes.cancelJob, { ref: given });
    const last = noWait ? asked : await followToEnd(session, asked.id, timeoutMs);
    session.show(last, () => [jobStatusLine(last)]);
    const failure = noWait ? undefined : cancelFailure(last);
    if (failure) throw failure;
  },
});

export const job = noun('job', 'Follow and cancel long work on disks, images and backups', [list, show, wait, cancel]);
