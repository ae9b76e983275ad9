import { type BackupPlanView, type BackupView, type JobView, routes } from '#libs/contract';
import { aside, bytes, parseKeep, parsePair, planScopeOf, tally, UsageError } from '#libs/notation';
import { AdvisedFailure, allProjects, deleteVerb, noun, poll, type Session, verb, WAIT_INPUTS } from '../core';
import { argument, editLabels, LABEL_EDITS, option, pairs, requireAChange, required, toggle } from '../core/input';
import { orNone, parseInteger, parseRef, parseText } from '../core/input/values';
import { type Line, render, withProjects } from '../core/output';
import { at, listAt, markPast } from '../events/at';
import { jobStatusLine } from '../jobs/views';
import { PROGRESS_SPACING_MS } from '../jobs/wait';
import { backupTableAt, planSheet, planTable } from './views';

const ref = argument('<plan>', "The plan's name or id", parseRef);

const SCHEDULE = ['--schedule <cron>', "When it runs, such as '0 2 * * *' for 02:00 every day", parseText] as const;

const OPTIONS = {
  group: option('--group <group>', "Cover only this group's members, or '' for any", orNone(parseRef)),
  allProjects: toggle('--all-projects', 'For admins: cover every project. Undo with --no-all-projects'),
  store: option('--store <store>', 'Store to keep them in (default: local, or the only one)', parseRef),
  zone: option('--zone <zone>', 'Time zone of its schedule and retention (default: UTC)', parseText),
  keep: option(
    '--keep <rules>',
    'Which to keep, by last, hourly, daily, weekly, monthly and yearly (default: daily=7,weekly=4,monthly=6)',
    parseKeep,
  ),
  copyTo: option('--copy-to <store>', "Copy each backup to this store too, or '' for none", orNone(parseRef)),
  parallel: option('--parallel <n>', 'How many backups to make at once (default: 4)', parseInteger),
  bootTest: toggle('--boot-test', 'Boot each new backup with no network, and see that its guest agent answers'),
  paused: toggle('--paused', 'Do not run by the schedule. Undo with --no-paused'),
};

const create = verb({
  name: 'create',
  details: 'With no --label and no --group, it covers all instances and loose volumes of the project.',
  route: routes.createBackupPlan,
  inputs: {
    name: argument('<name>', 'Name for the plan', parseText),
    schedule: required(...SCHEDULE),
    labels: pairs('-l, --label <key=value>', 'Cover only instances with this label (repeatable)', parsePair),
    ...OPTIONS,
  },
  examples: [
    "backup-plan create nightly --label backup=yes --schedule '0 2 * * *' --zone Europe/Paris --keep daily=7,weekly=4",
    'backup-plan create everything --all-projects --schedule @daily --store vault --copy-to offsite',
  ],
  async run(session, body) {
    const plan = await session.call(routes.createBackupPlan, { body });
    session.show(plan, planSheet);
    if (plan.covers > 0) session.remark(`Run it now with \`drover backup-plan run ${plan.name}\`.`);
  },
});

const list = verb({
  name: 'list',
  route: routes.listBackupPlans,
  inputs: { allProjects, at },
  examples: ['backup-plan list', 'backup-plan list --all-projects'],
  async run(session, query) {
    const all = await listAt(query.at, (page) =>
      session.call(routes.listBackupPlans, { query: { ...query, ...page } }),
    );
    markPast(session, all);
    const none = "No backup plans. Try `drover backup-plan create nightly --schedule '0 2 * * *'`.";
    await session.showList(all, withProjects(planTable, query.allProjects), none);
  },
});

const show = verb({
  name: 'show',
  route: routes.getBackupPlan,
  inputs: { ref, at },
  examples: ['backup-plan show nightly'],
  async run(session, { ref: given, ...query }) {
    const found = await session.call(routes.getBackupPlan, { ref: given, query });
    markPast(session, found);
    session.show(found, planSheet);
  },
});

/** The route takes all of a plan's labels, and not changes to them. */
function relabel(
  { name, labels }: BackupPlanView,
  edits: Readonly<Record<string, string | null>>,
): Record<string, string> {
  const [unknown] = Object.keys(edits).filter((key) => edits[key] === null && !Object.hasOwn(labels, key));
  if (unknown !== undefined) throw new UsageError(`--unlabel: ${name} asks for no label "${unknown}".`);
  return Object.fromEntries(
    Object.entries({ ...labels, ...edits }).flatMap(([key, value]) => (value === null ? [] : [[key, value]])),
  );
}

const set = verb({
  name: 'set',
  details: '--keep replaces all its rules, which apply to each instance at its next backup.',
  route: routes.changeBackupPlan,
  inputs: { ref, schedule: option(...SCHEDULE), ...LABEL_EDITS, ...OPTIONS },
  examples: ['backup-plan set nightly --keep daily=14,monthly=12', 'backup-plan set nightly --paused'],
  async run(session, { ref: given, labels: added, unlabel, ...changes }) {
    const edits = editLabels(added, unlabel);
    requireAChange({ ...changes, edits });
    const labels = edits && relabel(await session.call(routes.getBackupPlan, { ref: given }), edits);
    session.show(await session.call(routes.changeBackupPlan, { ref: given, body: { ...changes, labels } }), planSheet);
  },
});

const remove = deleteVerb({
  ...{ route: routes.deleteBackupPlan, ref, example: 'backup-plan delete nightly' },
  view: ({ name }) => [`${name} is deleted. Its backups stay until you delete them`],
});

async function backupsOf(session: Session, plan: BackupPlanView): Promise<readonly BackupView[]> {
  const query = { plan: plan.id, store: plan.store, allProjects: plan.allProjects };
  return (await session.list(routes.listBackups, query)).items;
}

const isUnfinished = ({ state }: BackupView): boolean => state === 'queued' || state === 'running';

async function waitForJobs(
  session: Session,
  plan: BackupPlanView,
  backups: readonly BackupView[],
  timeoutMs: number | undefined,
): Promise<void> {
  const own = new Set(backups.map(({ job }) => job));
  async function read(): Promise<JobView[]> {
    const query = { state: ['queued', 'running'], allProjects: plan.allProjects } as const;
    return (await session.list(routes.listJobs, query)).items.filter(({ id }) => own.has(id));
  }
  function progressOf(jobs: readonly JobView[]): Line | undefined {
    const shown = jobs.find(({ state }) => state === 'running') ?? jobs[0];
    return shown && `${backups.length - jobs.length} of ${backups.length} have ended; ${render(jobStatusLine(shown))}`;
  }
  const goesOn = `The backups go on. Look with \`drover backup list --plan ${plan.name}\`.`;
  await poll(session, { goesOn, timeoutMs, first: read(), next: read, progressOf, spacingMs: PROGRESS_SPACING_MS });
}

function summaryOf(backups: readonly BackupView[], calledOff: number): string {
  const counts: Record<string, number> = {};
  for (const { state } of backups) counts[state] = (counts[state] ?? 0) + 1;
  const addedBytes = backups.reduce((sum, { storedBytes }) => sum + (storedBytes ?? 0), 0);
  return tally({ ...counts, 'called off': calledOff }) + aside(addedBytes > 0 ? `${bytes(addedBytes)} added` : '');
}

const run = verb({
  name: 'run',
  summary: 'Make the backups of a plan now',
  details: 'It exits with 1 unless all are done. It does not wait for copies or boot tests.',
  route: routes.runBackupPlan,
  inputs: { ref, ...WAIT_INPUTS },
  examples: ['backup-plan run nightly'],
  async run(session, { ref: given, noWait, timeoutMs }) {
    const found = await session.call(routes.getBackupPlan, { ref: given });
    const before = await backupsOf(session, found);
    // What an earlier run has yet to back up is not queued again, and so is part of this one.
    const ended = new Set(before.filter((each) => !isUnfinished(each)).map((each) => each.id));
    const plan = await session.call(routes.runBackupPlan, { ref: found.id });
    const begun = (await backupsOf(session, plan)).filter((each) => !ended.has(each.id));
    if (!noWait) await waitForJobs(session, plan, begun, timeoutMs);
    const own = new Set(begun.map((each) => each.id));
    const items = noWait ? begun : (await backupsOf(session, plan)).filter((each) => own.has(each.id));
    const view = (all: readonly BackupView[]): Line[] => [
      ...withProjects(backupTableAt(Date.now()), plan.allProjects)(all),
      summaryOf(all, begun.length - all.length),
    ];
    const list = { items, next: null };
    await session.showList(list, view, `Nothing was backed up. The plan covers ${planScopeOf(plan)}.`);
    const missing =
      begun.length - items.filter((each) => each.state === 'done' || (noWait && isUnfinished(each))).length;
    if (missing === 0) return;
    const lateness = !noWait && items.some(isUnfinished) ? ' The time is up, and those under way go on.' : '';
    throw new AdvisedFailure(`${missing} of ${begun.length} ${missing === 1 ? 'is' : 'are'} not done.${lateness}`);
  },
});

export const backupPlan = noun('backup-plan', 'Back up on a schedule, and say how long backups are kept', [
  ...[create, list, run, show],
  ...[set, remove],
]);
