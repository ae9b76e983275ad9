// `backup restore --all`, for a disaster.
import { ApiError } from '#libs/client';
import { type JobView, readSpan, readTime, routes, TIME_FORMS } from '#libs/contract';
import { age, expected, isUnderWay, tally, toned, UsageError } from '#libs/notation';
import { Failure } from '#libs/runtime';
import { AdvisedFailure, type Session, type WaitOptions } from '../core';
import { canAsk, confirm, flag, option } from '../core/input';
import { parseAtLeast, parseRef } from '../core/input/values';
import { type Line, nameIn, render, table } from '../core/output';
import { jobStatusLine } from '../jobs/views';
import { jobIdOf, PROGRESS_SPACING_MS } from '../jobs/wait';
import { type Choice, chooseRestores } from './restore-choice';
import { counted } from './views';

const DEFAULT_PARALLEL = 4;
const LONG_POLL_SECONDS = 1;

function parseSince(text: string): number {
  const span = readSpan(text);
  return span ? Date.now() - span.ms : (readTime(text, Date.now()) ?? expected(`an age such as 7d, or ${TIME_FORMS}`));
}

export const ALL_INPUTS = {
  all: flag('--all', 'Restore the newest good backup of each instance and volume. It lists them, and asks first'),
  store: option('--store <store>', 'With --all: use only this store', parseRef),
  sinceMs: option('--since <time>', 'With --all: leave out what has no backup since then, such as 7d', parseSince),
  parallel: option('--parallel <n>', `With --all: how many at once (default: ${DEFAULT_PARALLEL})`, parseAtLeast(1)),
  pretend: flag('--pretend', 'With --all: only list what it would do'),
};

type Options = WaitOptions &
  Readonly<{ store?: string; sinceMs?: number; parallel?: number; pool?: string; pretend: boolean; yes: boolean }>;

type Result = 'restored' | 'begun' | 'failed' | 'skipped' | 'not begun';

type Outcome = Choice & Readonly<{ result: Result; job: string | null }>;

const WAYS = { new: 'restore as new', 'in-place': toned('busy', 'overwrite its disks'), skip: toned('faint', 'skip') };

const choiceTable = table<Choice>({
  PROJECT: ({ project }) => project,
  NAME: ({ name }) => name,
  KIND: ({ backup }) => backup.kind,
  BACKUP: ({ backup }) => backup.id,
  STORE: ({ backup }) => backup.store,
  AGE: ({ backup }) => age(backup.at),
  ACTION: ({ way, why }) => [WAYS[way], why === null ? '' : `: ${why}`],
});

const outcomeLine = ({ project, name, result, why }: Outcome): Line => [
  `${nameIn(project, name)}: `,
  toned(result === 'failed' ? 'bad' : result === 'restored' ? 'good' : 'faint', result),
  why === null ? '' : `: ${why}`,
];

async function choose(session: Session, { store, sinceMs = -Infinity }: Options): Promise<Choice[]> {
  const scope = { allProjects: session.globals.project === undefined };
  const [backups, instances, volumes] = await Promise.all([
    session.list(routes.listBackups, { ...scope, store, state: ['done'] }),
    session.list(routes.listInstances, scope),
    session.list(routes.listVolumes, scope),
  ]);
  const recent = backups.items.filter(({ at }) => Date.parse(at) >= sinceMs);
  return chooseRestores(recent, { instances: instances.items, volumes: volumes.items });
}

async function agree(session: Session, wanted: readonly Choice[]): Promise<void> {
  if (!canAsk()) throw new UsageError('--all asks first, and there is no terminal to ask on. Pass --yes.');
  if (wanted.some(({ way }) => way === 'new'))
    session.terminal.note('What was destroyed on purpose may still have backups. --since leaves out the old ones.');
  const overwritten = wanted.filter(({ way }) => way === 'in-place').length;
  const caution = overwritten > 0 ? `, and put the present disks of ${overwritten} in the trash` : '';
  if (!(await confirm(`Restore ${counted(wanted.length, 'backup')}${caution}?`)))
    throw new Failure('Nothing was restored.');
}

type Run = Readonly<{ session: Session; options: Options; deadline: number; onProgress: (job: JobView) => void }>;

/** A refusal is this one's alone. A cluster that cannot be reached ends the whole run. */
async function attempt({ session, options, deadline, onProgress }: Run, choice: Choice): Promise<Outcome> {
  const { backup, project, way } = choice;
  if (performance.now() >= deadline) return { ...choice, result: 'not begun', job: null };
  try {
    const body = { pool: options.pool, ...(way === 'in-place' && { inPlace: true }) };
    const id = jobIdOf(await session.call(routes.restoreBackup, { ref: backup.id, query: { project }, body }));
    while (id !== null && !options.noWait && performance.now() < deadline) {
      const query = { project, wait: ['done'], timeout: LONG_POLL_SECONDS } as const;
      const job = await session.call(routes.getJob, { ref: id, query });
      if (job.state === 'done') return { ...choice, result: 'restored', job: id };
      if (!isUnderWay(job)) return { ...choice, result: 'failed', why: job.reason, job: id };
      onProgress(job);
    }
    return { ...choice, result: 'begun', job: id };
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    return { ...choice, result: 'failed', why: error.detail, job: null };
  }
}

async function restoreEach(session: Session, wanted: readonly Choice[], options: Options): Promise<Outcome[]> {
  const outcomes: Outcome[] = [];
  const onProgress = (job: JobView): void =>
    session.terminal.progress(
      `${outcomes.length} of ${wanted.length} have ended; ${render(jobStatusLine(job))}`,
      PROGRESS_SPACING_MS,
    );
  const run = { session, options, onProgress, deadline: performance.now() + (options.timeoutMs ?? Infinity) };
  const queue = wanted.values();
  async function lane(): Promise<void> {
    for (const choice of queue) {
      const outcome = await attempt(run, choice);
      outcomes.push(outcome);
      if (!session.globals.json) session.terminal.print([outcomeLine(outcome)]);
    }
  }
  const lanes = Math.min(options.parallel ?? DEFAULT_PARALLEL, wanted.length);
  await session.waitFor('The restores that have begun go on, and no others begin. See `drover job list -A`.', () =>
    Promise.all(Array.from({ length: lanes }, lane)),
  );
  return outcomes;
}

const bodyOf = (items: readonly (Choice | Outcome)[]): object => ({
  items: items.map(({ backup, why, ...rest }) => ({
    ...{ backup: backup.id, kind: backup.kind, store: backup.store, at: backup.at },
    ...{ ...rest, reason: why },
  })),
});

export async function restoreAll(session: Session, options: Options): Promise<void> {
  const choices = await choose(session, options);
  if (choices.length === 0)
    throw new AdvisedFailure(
      `There is no good backup to restore${options.sinceMs === undefined ? '' : ' from that time on'}.`,
      `If another cluster made them, find them first with \`drover store scan ${options.store ?? 'STORE'}\`.`,
    );
  if (options.pretend) {
    session.show(bodyOf(choices), () => choiceTable(choices));
    return;
  }
  const wanted = choices.filter(({ way }) => way !== 'skip');
  session.terminal.note(...choiceTable(choices));
  if (wanted.length > 0 && !options.yes) await agree(session, wanted);
  const skipped = choices.filter(({ way }) => way === 'skip');
  const outcomes: Outcome[] = [
    ...(await restoreEach(session, wanted, options)),
    ...skipped.map((choice) => ({ ...choice, result: 'skipped', job: null }) as const),
  ];
  const counts = { restored: 0, begun: 0, failed: 0, 'not begun': 0, skipped: 0 };
  for (const { result } of outcomes) counts[result]++;
  session.show(bodyOf(outcomes), () => [tally(counts)]);
  if (outcomes.some(({ result, backup }) => result === 'restored' && backup.kind === 'instance'))
    session.remark('The instances are stopped. Start each with `drover instance start NAME`.');
  const missing = counts.failed + counts['not begun'] + (options.noWait ? 0 : counts.begun);
  if (missing > 0)
    throw new AdvisedFailure(
      `${missing} of ${wanted.length} ${missing === 1 ? 'is' : 'are'} not restored.`,
      'Restore each by its id. A second --all would overwrite the instances that are restored and still stopped.',
    );
}
