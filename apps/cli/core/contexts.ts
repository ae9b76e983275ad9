// The clusters that `drover login` has been to. The file holds their tokens, so it is the user's alone.
import { dirname, join } from 'node:path';
import { claimFolder, Failure, readJsonFile, writeJsonFile } from '#libs/runtime';
import { configHome, type Env } from './environment';

/** `ca` is the certificate itself. */
export type Context = Readonly<{ name: string; url: string; token: string; ca?: string }>;

export type Contexts = Readonly<{ current: string | null; contexts: readonly Context[] }>;

export const contextsFile = (env: Env): string => join(configHome(env), 'drover', 'contexts.json');

/** Checks by hand, as every command pays for what the CLI loads. */
export const textIn = (value: unknown, field: string): string | undefined => {
  const text: unknown = typeof value === 'object' && value !== null ? Reflect.get(value, field) : undefined;
  return typeof text === 'string' ? text : undefined;
};

function parseContexts(file: unknown): Contexts {
  const listed = typeof file === 'object' && file !== null && 'contexts' in file ? file.contexts : undefined;
  if (!Array.isArray(listed)) throw new Error('it needs a list of "contexts"');
  const contexts = listed.map((each: unknown): Context => {
    const [name, url, token, ca] = ['name', 'url', 'token', 'ca'].map((field) => textIn(each, field));
    if (!name || !url || !token) throw new Error('each context needs a "name", a "url" and a "token"');
    return { name, url, token, ca };
  });
  return { current: textIn(file, 'current') ?? null, contexts };
}

export const readContexts = async (env: Env): Promise<Contexts> =>
  (await readJsonFile(contextsFile(env), parseContexts)) ?? { current: null, contexts: [] };

const TIMEOUT_MS = 10_000;

/** Logins at the same time take turns, so that none is lost. */
export async function editContexts(
  env: Env,
  edit: (saved: Contexts) => Contexts,
): Promise<Readonly<{ before: Contexts; after: Contexts }>> {
  const claim = await claimFolder(dirname(contextsFile(env)), TIMEOUT_MS);
  try {
    const before = await readContexts(env);
    const after = edit(before);
    await writeJsonFile(contextsFile(env), after);
    return { before, after };
  } finally {
    await claim.release();
  }
}

/** The host name, with the port if another cluster on that host has the name already. */
export function nameFor({ contexts }: Contexts, url: string): string {
  const { hostname, host } = new URL(url);
  return contexts.some((each) => each.name === hostname && each.url !== url) ? host : hostname;
}

export function contextNamed({ contexts }: Contexts, name: string): Context {
  const context = contexts.find((each) => each.name === name);
  if (!context)
    throw new Failure(`There is no context "${name}". \`drover context list\` lists those that you have logged in to.`);
  return context;
}
