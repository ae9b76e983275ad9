// A store's key and login come from files or the environment, since others on the machine can read arguments. No error
// here quotes what a file holds.
import type { S3LoginRequest } from '#libs/contract';
import { Failure } from '#libs/runtime';
import { type Env, variable } from '../core/environment';
import { readUpTo } from '../core/input';

const MAX_BYTES = 256 * 1024;

const [KEY_ID, SECRET, SESSION_TOKEN] = ['AWS_ACCESS_KEY_ID', 'AWS_SECRET_ACCESS_KEY', 'AWS_SESSION_TOKEN'] as const;

class Unusable extends Error {}

async function readWith<T>(path: string, what: string, parse: (text: string) => T): Promise<T> {
  const bytes = await readUpTo(path, MAX_BYTES);
  // Loaded late, since it brings in the YAML library.
  const { decodeText } = await import('#libs/document');
  try {
    if (!bytes) throw new Unusable('it is too large');
    const text = decodeText(bytes);
    if (text === undefined) throw new Unusable('it is not UTF-8 or UTF-16 text');
    return parse(text);
  } catch (error) {
    throw error instanceof Unusable ? new Failure(`Cannot use ${path} as ${what}: ${error.message}.`) : error;
  }
}

/** As restic reads a password file. Its idea of white space is Unicode's, which is not quite that of `trim`. */
export const readKeyFile = (path: string): Promise<string> =>
  readWith(path, 'a key', (text) => {
    const key = /\P{White_Space}(?:.*\P{White_Space})?/su.exec(text)?.[0];
    if (key === undefined) throw new Unusable('it is empty');
    if (/[\r\n]/.test(key)) throw new Unusable('it has several lines, and must hold the password alone');
    return key;
  });

type Settings = Map<string, string>;

const SECTION = /^\[\s*(?:profile\s+)?(.+?)\s*\]\s*(?:[#;].*)?$/;
const SETTING = /^(?:export\s+)?(\w+)\s*[=:]\s*(?:"([^"]*)"|'([^']*)'|(\S*))(?:\s+[#;].*)?$/;

/** By profile. What comes before any heading counts as `default`, and settings other than a login's are passed over. */
function profilesIn(text: string): Map<string, Settings> {
  const profiles = new Map<string, Settings>();
  let profile = 'default';
  for (const [index, line] of text
    .split(/\r\n?|\n/)
    .map((each) => each.trim())
    .entries()) {
    profile = SECTION.exec(line)?.[1] ?? profile;
    const name = /^(?:export\s+)?(\w+)/.exec(line)?.[1]?.toUpperCase();
    if (name !== KEY_ID && name !== SECRET && name !== SESSION_TOKEN) continue;
    const [, , doubled, single, value = doubled ?? single] = SETTING.exec(line) ?? [];
    if (value === undefined) throw new Unusable(`line ${index + 1} is not ${name}=VALUE`);
    const settings = profiles.get(profile) ?? new Map<string, string>();
    if ((settings.get(name) ?? value) !== value) throw new Unusable(`line ${index + 1} gives another ${name}`);
    profiles.set(profile, settings.set(name, value));
  }
  return profiles;
}

function loginOf(read: (name: string) => string | undefined): S3LoginRequest {
  const [accessKeyId, secretAccessKey] = [read(KEY_ID), read(SECRET)];
  if (!accessKeyId || !secretAccessKey) throw new Unusable(`it has no ${accessKeyId ? SECRET : KEY_ID}`);
  if (read(SESSION_TOKEN)) throw new Unusable(`it has an ${SESSION_TOKEN}, and a store needs a login that lasts`);
  return { accessKeyId, secretAccessKey };
}

/** AWS's credentials file, or the two variables as lines. Of several profiles it takes AWS_PROFILE, or else `default`. */
export const readLoginFile = (path: string, env: Env): Promise<S3LoginRequest> =>
  readWith(path, 'a login', (text) => {
    const profiles = profilesIn(text);
    const [only] = profiles.values();
    const wanted = variable(env, 'AWS_PROFILE') ?? 'default';
    if (profiles.size > 1 && !profiles.has(wanted))
      throw new Unusable(`it has no profile "${wanted}". Set AWS_PROFILE to one of ${[...profiles.keys()].join(', ')}`);
    return loginOf((name) => (profiles.get(wanted) ?? only)?.get(name));
  });

export function loginFromEnv(env: Env): S3LoginRequest {
  try {
    return loginOf((name) => variable(env, name));
  } catch (error) {
    if (!(error instanceof Unusable)) throw error;
    throw new Failure(`Cannot take the login for S3 from the environment: ${error.message}. Pass --login-file.`);
  }
}
