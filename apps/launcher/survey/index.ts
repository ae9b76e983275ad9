// The facts about this machine that `drover doctor` judges.
import { existsSync, readdirSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { readMembership, requireKvm } from '#apps/node-agent';
import { ensureHelper, landlockVersion, needsCompiler } from '#libs/jail';
import { findProgram, hasUefi, messageOf, runProgram } from '#libs/runtime';
import { KEY_FILES, layoutOf } from '../layout';
import { type FolderFacts, isExposed, type SharedFacts, surveyFolder, surveyShared } from './folders';

export type { FolderFacts, SharedFacts };

export type SurveyRequest = Readonly<{
  programs: readonly string[];
  runsGuests: boolean;
  /** The folder of `drover up`, of an agent or of gateways. */
  dir?: string | undefined;
  sharedDir?: string | undefined;
  /** Besides those in `dir`. */
  secretFiles: readonly string[];
}>;

type ProgramFacts = Readonly<{ version: string | null } | { fault: string }>;

export type MachineFacts = Readonly<{
  node: string;
  /** Those that are installed. */
  programs: Readonly<Record<string, ProgramFacts | undefined>>;
  guests?: Readonly<{
    /** The package has no native helpers that fit this machine. */
    needsCompiler: boolean;
    jailFault: string | null;
    /** The kernel's version, 0 for none, or null with no jail to ask. */
    landlock: number | null;
    kvmFault: string | null;
    watchdogFault: string | null;
    hasUefi: boolean;
  }>;
  folder?: FolderFacts;
  shared?: SharedFacts;
  /** The secret files that every user can read. */
  exposed: readonly string[];
  isClockSynchronized: boolean | null;
  /** The one that this machine has joined as a host. */
  gateway?: Readonly<{ url: string; ca?: string; urlFrom: string }>;
}>;

const SECRET_FILES = [
  ...KEY_FILES.filter((name) => name !== 'ca.pem'),
  ...['cluster.json', 'postgres.json', 'nats.creds', 'host.json'],
];

const VERSION_FLAGS: Readonly<Record<string, string>> = { ip: '-V', ssh: '-V', restic: 'version' };

const TIME_LIMIT = { timeoutMs: 10_000 };

const faultOf = (work: Promise<unknown>): Promise<string | null> => work.then(() => null, messageOf);

async function surveyProgram(name: string): Promise<ProgramFacts | undefined> {
  if (findProgram(name) === undefined) return undefined;
  return runProgram(name, [VERSION_FLAGS[name] ?? '--version'], TIME_LIMIT).then(
    (output) => ({ version: /\d+(\.\d+)+/.exec(output)?.[0] ?? null }),
    (error: unknown) => ({ fault: messageOf(error) }),
  );
}

async function tryKvm(): Promise<void> {
  const folder = await mkdtemp(join(tmpdir(), 'drover-doctor-'));
  await requireKvm(folder).finally(() => rm(folder, { recursive: true, force: true }));
}

async function surveyGuests(): Promise<MachineFacts['guests']> {
  return {
    needsCompiler: needsCompiler(),
    jailFault: await faultOf(ensureHelper('jail')),
    landlock: await landlockVersion().catch(() => null),
    kvmFault: await faultOf(tryKvm()),
    watchdogFault: await faultOf(ensureHelper('watchdog')),
    hasUefi: hasUefi(),
  };
}

async function isClockSynchronized(): Promise<boolean | null> {
  if (!existsSync('/run/systemd/system')) return null;
  return runProgram('timedatectl', ['show', '--property=NTPSynchronized', '--value'], TIME_LIMIT).then(
    (output) => output.trim() === 'yes',
    () => null,
  );
}

async function gatewayOf(dir: string): Promise<MachineFacts['gateway']> {
  const membership = await readMembership(dir).catch(() => undefined);
  return membership && { url: membership.url, ca: membership.ca, urlFrom: join(dir, 'host.json') };
}

/** It asks the folder above, since the path itself may be a mount that hangs. */
function isListed(path: string): boolean {
  try {
    return readdirSync(dirname(path)).includes(basename(path));
  } catch {
    return false;
  }
}

export async function surveyMachine({ dir, ...request }: SurveyRequest): Promise<MachineFacts> {
  const ownShared = dir === undefined ? undefined : [layoutOf(dir).shared].find(isListed);
  const sharedDir = request.sharedDir ?? ownShared;
  const secrets = [...request.secretFiles, ...(dir === undefined ? [] : SECRET_FILES.map((name) => join(dir, name)))];
  const programs = request.programs.map(async (name) => [name, await surveyProgram(name)] as const);
  return {
    node: process.versions.node,
    programs: Object.fromEntries(await Promise.all(programs)),
    guests: request.runsGuests ? await surveyGuests() : undefined,
    folder: dir === undefined ? undefined : await surveyFolder(dir),
    exposed: (await Promise.all(secrets.map(async (path) => ((await isExposed(path)) ? [path] : [])))).flat(),
    isClockSynchronized: await isClockSynchronized(),
    gateway: dir === undefined ? undefined : await gatewayOf(dir),
    shared: sharedDir === undefined ? undefined : await surveyShared(sharedDir),
  };
}
