import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { surveyMachine } from '#apps/launcher';
import { Failure } from '#libs/runtime';
import { agentDir, clusterDir, findCluster, NoCluster, type Session } from '../core';
import { contextsFile } from '../core/contexts';
import { type Examination, examineCluster, type Target } from './examine-cluster';
import { failure, type Purpose, skipped } from './finding';
import { judgeMachine, programsFor, runsGuests } from './machine-rules';
import { reportView } from './views';

const SECRET_VARIABLES = ['DROVER_NATS_KEYS', 'DROVER_NATS_CREDS', 'DROVER_TLS_KEY'];

/** A machine that shows no sign of anything is taken to be about to run `drover up`. */
function guessPurpose(dir: string | undefined, knowsCluster: boolean): Purpose {
  if (existsSync(join(clusterDir(dir, process.env), 'postgres'))) return 'up';
  if (existsSync(join(agentDir(dir, process.env), 'host.json'))) return 'agent';
  if (process.env.DROVER_DATABASE_URL) return 'serve';
  return knowsCluster ? 'client' : 'up';
}

function folderFor(purpose: Purpose, dir: string | undefined): string | undefined {
  if (purpose === 'agent') return agentDir(dir, process.env);
  const hasOne = purpose === 'up' || (purpose === 'serve' && Boolean(dir ?? process.env.DROVER_DIR));
  return hasOne ? clusterDir(dir, process.env) : undefined;
}

async function examine(target: Target | Failure): Promise<Examination> {
  if (target instanceof NoCluster) return { findings: [skipped('cluster', target.message)] };
  if (target instanceof Failure)
    return { findings: [failure('settings', target.message, 'Correct that, or run `drover login`.')] };
  return examineCluster(target);
}

type Options = Readonly<{ purpose?: Purpose; sharedDir?: string }>;

export async function runChecks(session: Session, given: Options): Promise<void> {
  const { dir, context } = session.globals;
  const found = await findCluster(dir, process.env, context).catch((error: unknown) => {
    if (error instanceof Failure) return error;
    throw error;
  });
  const purpose = given.purpose ?? guessPurpose(dir, !(found instanceof NoCluster));
  const sharedDir = given.sharedDir ?? (process.env.DROVER_SHARED_DIR || undefined);
  const facts = await surveyMachine({
    programs: programsFor(purpose),
    runsGuests: runsGuests(purpose),
    dir: folderFor(purpose, dir),
    sharedDir: sharedDir && resolve(sharedDir),
    secretFiles: [contextsFile(process.env), ...SECRET_VARIABLES.flatMap((name) => process.env[name] || [])],
  });
  const target = found instanceof NoCluster ? (facts.gateway ?? found) : found;
  const { findings: cluster, storage = null } = await examine(target);
  const machine = judgeMachine(facts, purpose, storage);
  const ok = [...machine, ...cluster].every(({ status }) => status !== 'failure');
  session.show({ ok, for: purpose, machine, cluster }, reportView);
  if (!ok) session.status = 1;
}
