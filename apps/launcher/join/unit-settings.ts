// The text of /etc/drover-agent.env. systemd unquotes DROVER_FLAGS twice: as it reads the file, and as it splits the
// value into arguments. So the value is in single quotes, and a word within it in double quotes.
import { Failure } from '#libs/runtime';

/** A join token that an operator left there would be tried again at each start. */
const REPLACED = /^\s*(DROVER_FLAGS|DROVER_JOIN_TOKEN)\s*=/;

function quote(word: string): string {
  if (/['"\\\p{Cc}]/u.test(word))
    throw new Failure(`A unit's flags cannot hold quotes, backslashes or control characters: ${JSON.stringify(word)}`);
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `"${word}"`;
}

/** Each flag's name, with the words of all its uses. */
function byFlag(words: readonly string[]): Map<string, string[]> {
  const flags = new Map<string, string[]>();
  let name = '';
  for (const word of words) {
    name = /^--[\w-]+/.exec(word)?.[0] ?? name;
    flags.set(name, [...(flags.get(name) ?? []), word]);
  }
  return flags;
}

function wordsIn(file: string): string[] {
  const value = [...file.matchAll(/^\s*DROVER_FLAGS\s*=(.*)$/gm)].at(-1)?.[1] ?? '';
  const unquoted = value.trim().replace(/^(['"])(.*)\1$/, '$2');
  return unquoted.replaceAll("'", '"').match(/(?:"[^"]*"|\S)+/g) ?? [];
}

export type FlagChange = Readonly<{ flags: readonly string[]; reset?: boolean }>;

export type UnitSettings = Readonly<{ file: string; flags: string; usesFoundDir: boolean }>;

/** A flag that is given replaces its earlier uses. Other flags stay, unless they are reset, and so do other variables. */
export function unitSettings(earlier: string, change: FlagChange, foundSharedDir?: string): UnitSettings {
  const chosen = new Map([...byFlag(change.reset ? [] : wordsIn(earlier)), ...byFlag(change.flags.map(quote))]);
  const usesFoundDir = foundSharedDir !== undefined && !chosen.has('--shared-dir');
  const flags = [...chosen.values(), usesFoundDir ? ['--shared-dir', quote(foundSharedDir)] : []].flat().join(' ');
  const kept = earlier.split('\n').filter((line) => line !== '' && !REPLACED.test(line));
  return { file: [...kept, `DROVER_FLAGS='${flags}'`, ''].join('\n'), flags, usesFoundDir };
}
