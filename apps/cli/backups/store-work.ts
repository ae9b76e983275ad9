// The verbs that begin a job on a whole store.
import { type JobView, routes } from '#libs/contract';
import { isUnderWay, UsageError } from '#libs/notation';
import { poll, type Session, verb, WAIT_INPUTS, type WaitOptions } from '../core';
import { argument, flag, option, optionalArgument } from '../core/input';
import { parseRef } from '../core/input/values';
import { type Line, withProjects } from '../core/output';
import { jobStatusLine } from '../jobs/views';
import { followToEnd, jobAdvice, jobFailure, onceBegun, PROGRESS_SPACING_MS } from '../jobs/wait';
import { backupTableAt, oldestFirst } from './views';

export const ref = argument('<store>', "The store's name or id", parseRef);

/** Shows the job, and fails unless it is done. */
async function finish(session: Session, begun: JobView, wait: WaitOptions, done: Line): Promise<void> {
  const job = wait.noWait ? begun : await followToEnd(session, begun.id, wait.timeoutMs);
  conclude(session, job, wait, done);
}

function conclude(session: Session, job: JobView, { noWait }: WaitOptions, done: Line): void {
  const failure = noWait ? undefined : jobFailure(job);
  session.show(job, () => (failure ? [] : [noWait ? jobStatusLine(job) : done]));
  if (failure) throw failure;
  if (isUnderWay(job)) session.remark(jobAdvice(job.id));
}

export const check = verb({
  name: 'check',
  summary: 'Read all of a store, to see that it is sound',
  details: 'It needs the store to itself, so backups to it wait meanwhile. It exits with 1 if it finds damage.',
  route: routes.checkStore,
  inputs: { ref, quick: flag('--quick', 'Check its structure, and do not read its data'), ...WAIT_INPUTS },
  examples: ['store check vault', 'store check offsite --quick'],
  async run(session, { ref: given, quick, ...wait }) {
    const job = await session.call(routes.checkStore, { ref: given, body: { readData: !quick } });
    const found = quick ? 'has a sound structure. Its data was not read' : 'is sound. All its data was read';
    await finish(session, job, wait, `${job.subject} ${found}`);
  },
});

export const scan = verb({
  name: 'scan',
  summary: 'Find the backups that a store holds, and list them',
  details: 'Use it on a store that another cluster wrote to. It makes any project that those backups were in.',
  route: routes.scanStore,
  inputs: { ref, ...WAIT_INPUTS },
  examples: ['store scan vault'],
  async run(session, { ref: given, ...wait }) {
    const begun = await session.call(routes.scanStore, { ref: given });
    if (wait.noWait) {
      conclude(session, begun, wait, '');
      return;
    }
    const failure = jobFailure(await followToEnd(session, begun.id, wait.timeoutMs));
    // One snapshot that cannot be read fails the job, and the others are found all the same.
    const [guests, own] = await Promise.all([
      session.list(routes.listBackups, { store: begun.subject, allProjects: true }),
      session.list(routes.listBackups, { store: begun.subject, controlPlane: true }),
    ]);
    const items = [...guests.items, ...own.items].filter(({ snapshot }) => snapshot !== null).sort(oldestFirst);
    const view = withProjects(backupTableAt(Date.now()), true);
    if (!failure || items.length > 0) await session.showList({ ...guests, items }, view, 'It holds no backups.');
    if (failure) throw failure;
  },
});

/** One job copies a limited number of backups, and begins another for the rest in the step that ends it. */
function followCopies(session: Session, begun: JobView, timeoutMs: number | undefined): Promise<JobView> {
  async function next({ id }: JobView): Promise<JobView> {
    const job = await session.call(routes.getJob, { ref: id });
    if (job.state !== 'done') return job;
    const { items } = await session.list(routes.listJobs, { subject: job.subject });
    return items.find((each) => each.id !== id && each.kind === 'copy' && each.createdAt === job.endedAt) ?? job;
  }
  return poll(session, {
    ...{
      goesOn: `The copy goes on. ${jobAdvice(begun.id)}`,
      timeoutMs,
      first: onceBegun(session, begun.id, timeoutMs).then(next),
      next,
    },
    progressOf: (job) => (isUnderWay(job) ? jobStatusLine(job) : undefined),
    spacingMs: PROGRESS_SPACING_MS,
  });
}

export const copy = verb({
  name: 'copy',
  aliases: ['cp'],
  summary: 'Copy to another store the backups that it lacks',
  route: routes.copyStore,
  inputs: {
    ref,
    target: optionalArgument('[to]', 'The same as --to', parseRef),
    to: option('--to <store>', 'The store to copy them to', parseRef),
    ...WAIT_INPUTS,
  },
  examples: ['store copy vault --to offsite'],
  async run(session, { ref: given, target, to = target, ...wait }) {
    if (to === undefined || (target ?? to) !== to) throw new UsageError('Name one store to copy to, with --to.');
    const begun = await session.call(routes.copyStore, { ref: given, body: { to } });
    const job = wait.noWait ? begun : await followCopies(session, begun, wait.timeoutMs);
    conclude(session, job, wait, `the backups in ${job.subject} are copied to ${to}`);
  },
});

export const prune = verb({
  name: 'prune',
  summary: 'Free the space that no backup needs',
  details: 'drover does this by itself after it deletes backups. Run it after a prune or a backup has failed.',
  route: routes.pruneStore,
  inputs: { ref, ...WAIT_INPUTS },
  examples: ['store prune vault'],
  async run(session, { ref: given, ...wait }) {
    const job = await session.call(routes.pruneStore, { ref: given });
    await finish(session, job, wait, `${job.subject} is pruned`);
  },
});

export const repair = verb({
  name: 'repair',
  summary: 'Take the damaged data out of a store',
  details: 'drover does this by itself when it finds damage. Run it if that has failed.',
  route: routes.repairStore,
  inputs: { ref, ...WAIT_INPUTS },
  examples: ['store repair vault'],
  async run(session, { ref: given, ...wait }) {
    const job = await session.call(routes.repairStore, { ref: given });
    await finish(session, job, wait, `${job.subject} is repaired`);
    if (wait.noWait) return;
    if ((await session.call(routes.getStore, { ref: job.subject })).damaged)
      session.remark('Some backups still lack data. List them with `drover backup list --state damaged -A`.');
  },
});
