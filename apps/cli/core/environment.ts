import { homedir } from 'node:os';
import { isAbsolute, join } from 'node:path';
import { Failure } from '#libs/runtime';

export type Env = Readonly<Record<string, string | undefined>>;

/** An empty variable counts as unset. */
export const variable = (env: Env, name: string): string | undefined => env[name]?.trim() || undefined;

/** Any other word is refused, since to take it for 0 would drop a safeguard that somebody has asked for. */
export function isSwitchedOn(env: Env, name: string): boolean {
  const text = variable(env, name) ?? '0';
  if (text !== '0' && text !== '1') throw new Failure(`${name} must be 1 or 0.`);
  return text === '1';
}

/** The XDG specification has a relative path ignored. */
const xdgFolder = (given: string | undefined, fallback: string): string =>
  given && isAbsolute(given) ? given : join(homedir(), fallback);

export const dataHome = (env: Env): string => xdgFolder(env.XDG_DATA_HOME, '.local/share');

export const configHome = (env: Env): string => xdgFolder(env.XDG_CONFIG_HOME, '.config');
