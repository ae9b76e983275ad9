// The guest agent can read and write files, but cannot look at one, rename it or remove it. The guest's own programs do
// that. Each path is an argument of its own, or data, and is never read as code.
import { randomUUID } from 'node:crypto';
import { type PlatformPath, posix, win32 } from 'node:path';
import type { PushTarget } from '#libs/control';
import { Failure, lastWords } from '#libs/runtime';
import type { GuestAgent } from './guest-agent';

export type Entry = Readonly<{ kind: 'file' | 'folder' | 'other'; mode?: number; owner?: string }>;

export interface FileSystem {
  readonly paths: PlatformPath;
  /** It follows links, and gives nothing if nothing is there. */
  look(path: string): Promise<Entry | undefined>;
  /** Where a file that exists really is. */
  resolve(path: string): Promise<string>;
  /** Gives the path of a new file in the folder. */
  makeDraft(folder: string): Promise<string>;
  /** Puts the draft in the target's place, in one step. */
  publish(draft: string, target: PushTarget): Promise<unknown>;
  remove(path: string): Promise<unknown>;
}

const PROGRAM_TIMEOUT_MS = 120_000;
const DRAFT_PREFIX = '.drover-';

async function output(agent: GuestAgent, command: readonly string[]): Promise<string> {
  const { exitCode, stdout, stderr } = await agent.runProgram(command, PROGRAM_TIMEOUT_MS);
  if (exitCode === 0) return stdout.toString().replace(/\r?\n$/, '');
  throw new Failure(`The guest says: ${lastWords(stderr.toString()) || `${command[0] ?? ''} exited ${exitCode}`}`);
}

/** Reads a line of `ls -ln`, whose form POSIX fixes, unlike that of `stat`. */
export function entryIn(listing: string): Entry | undefined {
  const [, type, rights = '', user, group] = /^(\S)(\S{9})\S*\s+\d+\s+(\d+)\s+(\d+)\s/.exec(listing) ?? [];
  if (type === undefined) return undefined;
  const mode = Number.parseInt(
    rights.replace(/./g, (right) => ('rwxst'.includes(right) ? '1' : '0')),
    2,
  );
  return { kind: type === '-' ? 'file' : type === 'd' ? 'folder' : 'other', mode, owner: `${user ?? 0}:${group ?? 0}` };
}

/** Its paths start with a slash, so none is taken for an option. */
const unix = (agent: GuestAgent): FileSystem => ({
  paths: posix,
  look: async (path) => entryIn((await agent.runProgram(['ls', '-ldnL', path], PROGRAM_TIMEOUT_MS)).stdout.toString()),
  resolve: (path) => output(agent, ['readlink', '-f', path]),
  // The agent would make a file that anyone may write to.
  makeDraft: (folder) => output(agent, ['mktemp', posix.join(folder, `${DRAFT_PREFIX}XXXXXXXX`)]),
  async publish(draft, { path, mode, owner }) {
    // Some file systems, such as FAT, have neither owners nor modes, and refuse these.
    if (owner !== undefined) await agent.runProgram(['chown', owner, draft], PROGRAM_TIMEOUT_MS);
    await agent.runProgram(['chmod', mode.toString(8), draft], PROGRAM_TIMEOUT_MS);
    await output(agent, ['mv', '-f', draft, path]);
  },
  remove: (path) => output(agent, ['rm', '-f', path]),
});

/** The command that runs `code`, in which `$0`, `$1` and so on hold the values. */
export function powerShell(code: string, values: readonly string[]): string[] {
  const base64 = (text: string): string => Buffer.from(text, 'utf16le').toString('base64');
  const variables = values.map(
    (value, index) =>
      `$${index} = [Text.Encoding]::Unicode.GetString([Convert]::FromBase64String('${base64(value)}'));`,
  );
  const script = `${variables.join('')} try { ${code} } catch { [Console]::Error.Write($_.Exception.Message); exit 1 }`;
  return ['powershell.exe', '-NoProfile', '-NonInteractive', '-EncodedCommand', base64(script)];
}

const LOOK = "if ([IO.Directory]::Exists($0)) { 'folder' } elseif ([IO.File]::Exists($0)) { 'file' }";
/** `Replace` keeps who may use the old file. */
const PUBLISH =
  'if ([IO.File]::Exists($1)) { [IO.File]::Replace($0, $1, [NullString]::Value) } else { [IO.File]::Move($0, $1) }';

const windows = (agent: GuestAgent): FileSystem => ({
  paths: win32,
  async look(path) {
    const kind = await output(agent, powerShell(LOOK, [path]));
    return kind === 'folder' || kind === 'file' ? { kind } : undefined;
  },
  resolve: (path) => Promise.resolve(path),
  makeDraft: (folder) => Promise.resolve(win32.join(folder, DRAFT_PREFIX + randomUUID())),
  publish: (draft, { path }) => output(agent, powerShell(PUBLISH, [draft, path])),
  remove: (path) => output(agent, powerShell('[IO.File]::Delete($0)', [path])),
});

/** An absolute path shows which kind of system it is of. */
export const fileSystemFor = (agent: GuestAgent, path: string): FileSystem =>
  path.startsWith('/') ? unix(agent) : windows(agent);
