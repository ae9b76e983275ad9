import { basename } from 'node:path';
import { receivedBytesOf } from '#libs/client';
import {
  type BeginImportRequest,
  type ExpectedMachine,
  type ImportPlanView,
  type ImportView,
  type JobView,
  routes,
} from '#libs/contract';
import { importFactsOf, isUnderWay, toned, UsageError } from '#libs/notation';
import { POLL_PAUSE_MS, type Session, type WaitOptions } from '../core';
import { type Line, sheet } from '../core/output';
import { importExport } from '../instances/transfer';
import { statusLine } from '../instances/views';
import { jobStatusLine } from '../jobs/views';
import { jobAdvice, jobFailure, PROGRESS_SPACING_MS } from '../jobs/wait';
import { volumeStatusLine } from '../volumes/views';
import { fingerprintOf, isBareDisk, type LocalFile, localFile } from './local-file';
import { offerInPlace, upload } from './send';

type Wishes = Omit<BeginImportRequest, 'files' | 'fingerprint' | 'expected'>;
type Values = Wishes & WaitOptions & Readonly<{ files: readonly string[]; upload: boolean }>;

const planLines = (plan: ImportPlanView): Line[] => [
  ...sheet(Object.fromEntries(importFactsOf(plan).map(([name, lines]) => [name, { lines }]))),
  ...plan.notes.map((note): Line => [toned('busy', 'note: '), note]),
];

const showPretence = (session: Session, plan: ImportPlanView): void =>
  session.show(plan, () => [`This would make ${plan.name}. Nothing was changed.`, ...planLines(plan)]);

/** The gateway answers the moment that the job ends, so a short import waits for no poll. */
async function awaitEnd(session: Session, ref: string, timeoutMs = Infinity): Promise<JobView> {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    const timeout = Math.max(0, Math.min(4 * POLL_PAUSE_MS, Math.round(deadline - performance.now()))) / 1000;
    const job = await session.call(routes.getJob, { ref, query: { wait: ['done'], timeout } });
    if (!isUnderWay(job) || performance.now() >= deadline) return job;
    session.terminal.progress(jobStatusLine(job), PROGRESS_SPACING_MS);
  }
}

async function showOutcome(session: Session, { id, subjectId, subjectKind }: JobView): Promise<void> {
  const made =
    subjectId === null
      ? undefined
      : session.call(subjectKind === 'volume' ? routes.getVolume : routes.getInstance, { ref: subjectId });
  const [{ plan }, subject] = await Promise.all([session.call(routes.getImport, { ref: id }), made]);
  if (!plan) return;
  if (!subject) showPretence(session, plan);
  else
    session.show(Object.assign(subject, { notes: plan.notes }), () =>
      'driver' in subject
        ? [
            statusLine(subject),
            ...planLines(plan),
            session.advise(`Start it with \`drover instance start ${subject.name}\`.`),
          ]
        : [volumeStatusLine(subject)],
    );
}

async function finish(session: Session, job: ImportView, { noWait, timeoutMs }: WaitOptions): Promise<void> {
  if (noWait && isUnderWay(job)) {
    session.show(job, () => [jobStatusLine(job)]);
    session.remark(`Its host has the files. ${jobAdvice(job.id)}`);
    return;
  }
  const ended = await session.waitFor(`The import goes on. ${jobAdvice(job.id)}`, () =>
    awaitEnd(session, job.id, timeoutMs),
  );
  const failure = jobFailure(ended);
  if (failure) throw failure;
  await showOutcome(session, ended);
}

function runExport(session: Session, file: string, { name, ...wishes }: Wishes): Promise<void> {
  if (Object.values<unknown>(wishes).some((value) => value !== undefined))
    throw new UsageError(
      `${file === '-' ? 'Standard input is for' : `${file} is`} an export of drover, which takes no flag but --name.`,
    );
  return importExport(session, file, name);
}

async function pretendHere(session: Session, wishes: Wishes, expected: ExpectedMachine): Promise<void> {
  const { pretend, format, ...fields } = wishes;
  showPretence(session, await session.call(routes.previewImport, { body: { ...fields, expected } }));
}

function begin(
  session: Session,
  files: readonly LocalFile[],
  wishes: Wishes,
  expected?: ExpectedMachine,
): Promise<ImportView> {
  const listing = {
    files: files.map(({ name, sizeBytes }) => ({ name, sizeBytes })),
    fingerprint: fingerprintOf(files),
  };
  return session.call(routes.beginImport, { body: { ...wishes, ...listing, expected } });
}

/** The code that looks into files takes longer to load than a small disk takes to import. So this tries without it. */
async function importInPlace(
  session: Session,
  paths: readonly string[],
  wishes: Wishes,
): Promise<ImportView | undefined> {
  const [path = ''] = paths;
  const isHere = ['127.0.0.1', 'localhost', '[::1]'].includes(new URL((await session.client()).url).hostname);
  const file = isHere && paths.length === 1 && (await localFile(path, basename(path)).catch(() => undefined));
  if (!file || !(await isBareDisk(file))) return undefined;
  return offerInPlace(session, await begin(session, [file], wishes), [file]);
}

/** Gives nothing if the command is done. `tried` is an import of these files that its host cannot read in place. */
async function send(
  session: Session,
  { files: paths, upload: mustCopy }: Values,
  wishes: Wishes,
  tried?: ImportView,
): Promise<ImportView | undefined> {
  const { gatherFiles, isExport, previewMachine } = await import('./look.js');
  const [first = ''] = paths;
  if (paths.length === 1 && !wishes.volume && (await isExport(first)))
    return runExport(session, first, wishes).then(() => undefined);
  const files = await gatherFiles(paths, (added) =>
    session.remark(`With it go the files that it names: ${added.join(', ')}`),
  );
  let begun: ImportView;
  try {
    const expected = await previewMachine(files, wishes.format);
    if (wishes.pretend && expected) return await pretendHere(session, wishes, expected).then(() => undefined);
    if (wishes.pretend) session.remark('Only a host can tell what these files hold. It gets them, and keeps nothing.');
    begun = await begin(session, files, wishes, expected);
  } catch (error) {
    if (tried && receivedBytesOf(tried) === 0) await session.call(routes.cancelJob, { ref: tried.id });
    throw error;
  }
  return upload(session, mustCopy || tried ? begun : await offerInPlace(session, begun, files), files);
}

export async function runImport(session: Session, values: Values): Promise<void> {
  const { files: paths, upload: mustCopy, noWait, timeoutMs, ...asked } = values;
  const wishes = { ...asked, pretend: asked.pretend || undefined };
  const tried = mustCopy || wishes.pretend ? undefined : await importInPlace(session, paths, wishes);
  const isThere = tried?.files.every(({ receivedBytes, sizeBytes }) => receivedBytes === sizeBytes);
  const job = isThere ? tried : await send(session, values, wishes, tried);
  if (job) await finish(session, job, { noWait, timeoutMs });
}
