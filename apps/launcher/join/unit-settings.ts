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

function flagsIn(file: string): string {
  const value = [...file.matchAll(/^\s*DROVER_FLAGS\s*=(.*)$/gm)].at(-1)?.[1] ?? '';
  return value
    .trim()
    .replace(/^(['"])(.*)\1$/, '$2')
    .replaceAll("'", '"');
}

export type UnitSettings = Readonly<{ file: string; flags: string; usesFoundDir: boolean }>;

/** Flags that are given replace all earlier ones. With none, the earlier ones stay. Other variables always stay. */
export function unitSettings(earlier: string, given: readonly string[], foundSharedDir?: string): UnitSettings {
  const chosen = given.length > 0 ? given.map(quote).join(' ') : flagsIn(earlier);
  const usesFoundDir = foundSharedDir !== undefined && !/(^| )--shared-dir[ =]/.test(chosen);
  const flags = usesFoundDir ? `${chosen} --shared-dir ${quote(foundSharedDir)}`.trim() : chosen;
  const kept = earlier.split('\n').filter((line) => line !== '' && !REPLACED.test(line));
  return { file: [...kept, `DROVER_FLAGS='${flags}'`, ''].join('\n'), flags, usesFoundDir };
}
