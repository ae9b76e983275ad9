// The start of an import. Before a byte is sent, all that can be known is checked, and room is held for the files.
import { isSame } from '../../basics/differences';
import { streamOf } from '../../basics/entity';
import { isRefused, refuse, type Refused } from '../../basics/refusal';
import { firstRepeat, jsonBytesOf } from '../../basics/text';
import { accept, type Cluster, type Context, type Decision, dryRunContext } from '../../cluster';
import type { Host } from '../../entities/host/host';
import { awaitsFiles, type ImportJob, isImport, jobFact } from '../../entities/job/job';
import type { FoundMachine, ImportFile, ImportPlan, ImportWishes, ImportWork } from '../../values/import';
import { MAX_DISK_MIB } from '../../values/instance-spec';
import { LOCAL_POOL } from '../../values/stored-file';
import { hostToFill } from '../backups/restore-target';
import { jobsCreated } from '../jobs/begin';
import { cancelling } from '../jobs/cancel';
import { diskLeftTo, mebibytesOf, QuotaBudget } from '../tenancy/quota';
import { findPool } from '../volumes/find';
import { newVolume } from '../volumes/new-volume';
import { mostRoomIn } from '../volumes/space';
import { make, type Made, totalMiBOf } from './make';
import { nameFrom, planImport } from './plan';

export type BeginImport = Readonly<{
  project: string;
  files: readonly ImportFile[];
  fingerprint?: string;
  wishes: ImportWishes;
  /** What the client has read in the files. It serves to refuse early, and the host's own reading is what counts. */
  expected?: FoundMachine;
}>;

const IMPORTS = { feature: 'imports', doing: 'import disks' };

const MAX_PER_PROJECT = 8;

/** A host is told of each with its list of files, and its orders are one message. */
const MAX_PER_HOST = 16;
const MAX_LIST_BYTES = 40 * 1024;

type Asked = Pick<BeginImport, 'project' | 'wishes' | 'expected'>;
type Trial = Made & Readonly<{ wishes: ImportWork['wishes']; plan: ImportPlan }>;

/** The least that the files could turn out to be, under a name that is free. */
function leastMachine({ networks = {} }: ImportWishes, name: string): FoundMachine {
  const nics = Object.keys(networks).map((network) => ({ network }));
  return { kind: 'ovf', name, cores: 1, memoryMiB: 1, nics, disks: [{ label: '', sizeMiB: 1 }], notes: [] };
}

function tryOut(cluster: Cluster, asked: Asked, heldMiB: number, { actor, now }: Context): Trial | Refused {
  const { project } = asked;
  const pool = findPool(cluster, asked.wishes.pool ?? LOCAL_POOL, 'pool');
  if (isRefused(pool)) return pool;
  const wishes = { ...asked.wishes, pool: pool.name };
  const context = dryRunContext(actor, now);
  const plan = planImport(cluster, {
    project,
    wishes,
    machine: asked.expected ?? leastMachine(wishes, context.newId()),
  });
  if (isRefused(plan)) return plan;
  const made = make(cluster, { project, plan, heldMiB }, context);
  return isRefused(made) ? made : { ...made, wishes, plan };
}

/** What an import of that machine would make now. */
export function previewImport(cluster: Cluster, asked: Required<Asked>, context: Context): ImportPlan | Refused {
  const trial = tryOut(cluster, asked, 0, context);
  if (isRefused(trial)) return trial;
  const host = hostToFill(cluster, { ...trial, ...IMPORTS, required: asked.wishes.host });
  return isRefused(host) ? host : trial.plan;
}

const knownNameOf = ({ wishes, expected }: Asked): string | undefined => wishes.name ?? nameFrom(expected?.name);

/** The same user's import of files with the same names, to the same name if that is given. */
function earlierTry(
  imports: readonly ImportJob[],
  { files, wishes }: BeginImport,
  user: string,
): ImportJob | undefined {
  const namesOf = (list: readonly ImportFile[]): string[] => list.map(({ name }) => name);
  const isRepeated = ({ work: { import: work }, ...job }: ImportJob): boolean =>
    job.user === user &&
    !job.cancelling &&
    work.wishes.name === wishes.name &&
    isSame(namesOf(work.files), namesOf(files));
  return imports.find(isRepeated);
}

/** Its host has the same bytes, where they are wanted. With no fingerprint, only checksums can show that. */
function canGoOn({ host, work: { import: work } }: ImportJob, { files, fingerprint, wishes }: BeginImport): boolean {
  const isKnown = fingerprint !== undefined || files.every(({ sha256 }) => sha256 !== undefined);
  const isPlaced = (wishes.host ?? host) === host || wishes.host === work.wishes.host;
  const isAlike = work.wishes.format === wishes.format && work.wishes.volume === wishes.volume;
  return isKnown && isPlaced && isAlike && work.fingerprint === (fingerprint ?? null) && isSame(work.files, files);
}

function checkFiles(files: readonly ImportFile[]): Refused | null {
  const repeat = firstRepeat(files.map(({ name }) => name));
  if (repeat !== undefined) return refuse('invalid', `two are named "${repeat}"`, 'files');
  return jsonBytesOf(files) > MAX_LIST_BYTES
    ? refuse('too-large', `their list is over ${MAX_LIST_BYTES / 1024} KiB. Pack them in one tar file`, 'files')
    : null;
}

function checkOthers(others: readonly ImportJob[], command: BeginImport): Refused | null {
  if (others.length >= MAX_PER_PROJECT)
    return refuse(
      'conflict',
      `a project has at most ${MAX_PER_PROJECT} imports under way. \`drover job list\` shows them`,
    );
  const name = knownNameOf(command)?.toLowerCase();
  const rival = others.find((job) => !job.cancelling && job.subject.name.toLowerCase() === name);
  if (name === undefined || !rival || !!rival.work.import.wishes.volume !== !!command.wishes.volume) return null;
  const remedy = `Wait for it, or call it off with \`drover job cancel ${rival.id}\``;
  return refuse('name-taken', `another import is under way as "${rival.subject.name}". ${remedy}`, 'name');
}

/** `replaced` is the import that this one takes the place of, and whose room it may count on. */
function hostFor(
  cluster: Cluster,
  project: string,
  trial: Trial,
  work: Pick<ImportWork, 'staging'>,
  replaced?: ImportJob,
): Host | Refused {
  const { wishes, plan, instance } = trial;
  const freed = replaced?.work.import.staging;
  const needs = new Map([[wishes.pool, totalMiBOf(plan)]]);
  needs.set(work.staging.pool, Math.max(needs.get(work.staging.pool) ?? 0, work.staging.sizeMiB));
  const volumes = [...needs].map(([pool, neededMiB]) => {
    const sizeMiB = Math.max(0, neededMiB - (freed?.pool === pool ? freed.sizeMiB : 0));
    return newVolume(cluster, { id: '', name: '', project, pool, sizeMiB });
  });
  const host = hostToFill(cluster, { ...IMPORTS, volumes, instance, required: wishes.host, preferred: replaced?.host });
  if (isRefused(host) || cluster.jobs.on(host.name).filter(isImport).length < MAX_PER_HOST) return host;
  return refuse('conflict', `${host.name} has ${MAX_PER_HOST} imports under way. Wait, or name another host`);
}

function beginAnew(
  cluster: Cluster,
  command: BeginImport,
  trial: Trial,
  replaced: ImportJob | undefined,
  id: string,
): Decision {
  const { project, files, fingerprint = null } = command;
  const { wishes } = trial;
  const sizeMiB = mebibytesOf({ sizeBytes: files.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0) });
  const staging = { pool: cluster.pools.termsOf(wishes.pool)?.kind === 'dir' ? wishes.pool : LOCAL_POOL, sizeMiB };
  const freedMiB = replaced?.work.import.staging.sizeMiB ?? 0;
  const host =
    new QuotaBudget(cluster, project).takeDisk(sizeMiB - freedMiB) ??
    hostFor(cluster, project, trial, { staging }, replaced);
  if (isRefused(host)) return host;
  const leftMiB = Math.min(diskLeftTo(cluster, project), mostRoomIn(cluster, wishes.pool, host.name));
  const work = { files, fingerprint, wishes, staging, maxMiB: Math.min(MAX_DISK_MIB, leftMiB + freedMiB), plan: null };
  const name = knownNameOf(command) ?? files[0]?.name ?? '';
  const subject = { kind: wishes.volume ? 'volume' : 'instance', id: null, name } as const;
  const job = {
    id,
    kind: 'import',
    project,
    subject,
    host: host.name,
    work: { volumes: [], instances: [], import: work },
  } as const;
  const ended = cancelling(replaced, 'it was begun again, with files that have changed or for another place', true);
  return accept([...ended, ...jobsCreated(cluster, [job])], [streamOf('job', id)]);
}

/** Answers with the job. A repeat finds the import that is under way, and gives it any wishes that have changed. */
export function beginImport(cluster: Cluster, command: BeginImport, context: Context): Decision {
  const imports = cluster.jobs.running.filter(isImport).filter(({ project }) => project === command.project);
  const earlier = earlierTry(imports, command, context.actor);
  const same = earlier && canGoOn(earlier, command) ? earlier : undefined;
  if (same && !awaitsFiles(same) && !command.wishes.pretend) return accept([], [streamOf('job', same.id)]);
  const replaced = earlier && awaitsFiles(earlier) ? earlier : undefined;
  const others = imports.filter((job) => job !== replaced);
  const trial =
    checkFiles(command.files) ??
    checkOthers(others, command) ??
    tryOut(cluster, command, replaced?.work.import.staging.sizeMiB ?? 0, context);
  if (isRefused(trial)) return trial;
  // A pretence must not end, or spoil, an upload that was meant.
  if (command.wishes.pretend && replaced && !replaced.work.import.wishes.pretend)
    return refuse('conflict', `these files are being imported, as the job ${replaced.id}`);
  if (!same || same !== replaced || same.work.import.wishes.pool !== trial.wishes.pool)
    return beginAnew(cluster, command, trial, replaced, context.newId());
  const work = { ...same.work, import: { ...same.work.import, wishes: trial.wishes } };
  return accept(isSame(work, same.work) ? [] : [jobFact('job.progressed', same, { work })], [streamOf('job', same.id)]);
}
