import { readFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { Failure, readJsonFile } from '#libs/runtime';
import { contextNamed, readContexts, textIn } from './contexts';
import { dataHome, type Env, variable } from './environment';

/** `urlFrom` and `tokenFrom` are a variable's name or a file's path, for messages. */
export type Connection = Readonly<{ url: string; token: string; ca?: string; urlFrom: string; tokenFrom: string }>;

/** Nothing names a cluster, as opposed to naming one wrongly. */
export class NoCluster extends Failure {}

type Stored = Pick<Connection, 'url' | 'token'> & Readonly<{ caFile?: string }>;

export const clusterDir = (given: string | undefined, env: Env): string =>
  resolve(given ?? variable(env, 'DROVER_DIR') ?? join(dataHome(env), 'drover'));

export const agentDir = (given: string | undefined, env: Env): string =>
  resolve(given ?? join(dataHome(env), 'drover-agent'));

/**
 * What the command line names outranks the environment, which outranks the current context, which outranks the default
 * folder. A token goes only to the URL that it came with, unless DROVER_TOKEN is given alone.
 */
export async function findCluster(dir: string | undefined, env: Env, context?: string): Promise<Connection> {
  const url = variable(env, 'DROVER_URL');
  const token = variable(env, 'DROVER_TOKEN');
  const loneToken = token && url === undefined ? { token, tokenFrom: 'DROVER_TOKEN' } : undefined;
  const isUnnamed = dir === undefined && url === undefined;
  const asked = context ?? (isUnnamed ? variable(env, 'DROVER_CONTEXT') : undefined);
  if (asked !== undefined || (isUnnamed && variable(env, 'DROVER_DIR') === undefined)) {
    const saved = await readContexts(env);
    const name = asked ?? saved.current;
    const from = `the context ${name ?? ''}`;
    if (name !== null) return checked({ ...contextNamed(saved, name), urlFrom: from, tokenFrom: from, ...loneToken });
  }
  const named = url !== undefined && dir === undefined;
  const ca = await readCa(variable(env, 'DROVER_CA_FILE'));
  if (named && token) return checked({ url, token, ca, urlFrom: 'DROVER_URL', tokenFrom: 'DROVER_TOKEN' });

  const path = join(clusterDir(dir, env), 'cluster.json');
  const stored = await readJsonFile(path, parseClusterFile);
  if (named && stored?.url !== url.replace(/\/+$/, '')) {
    throw new Failure(
      "DROVER_URL is set, but DROVER_TOKEN is not. Set it to the token in that cluster's cluster.json.",
    );
  }
  if (!stored) {
    throw new NoCluster(
      `There is no ${path}. Start a cluster with \`drover up\`, run \`drover login\`, or set DROVER_URL and DROVER_TOKEN.`,
    );
  }
  return checked({ ...stored, ca: ca ?? (await readCa(stored.caFile)), urlFrom: path, tokenFrom: path, ...loneToken });
}

export async function readCa(path: string | undefined): Promise<string | undefined> {
  if (path === undefined) return undefined;
  const text = new TextDecoder().decode(await readFile(path).catch(() => undefined));
  if (!text.includes('BEGIN CERTIFICATE')) throw new Failure(`Cannot read a certificate in PEM from ${path}.`);
  return text;
}

function parseClusterFile(file: unknown): Stored {
  const [url, token, caFile] = ['url', 'token', 'caFile'].map((field) => textIn(file, field));
  if (url === undefined || token === undefined) throw new Error('it needs a "url" and a "token"');
  return { url, token, caFile };
}

export const isHttpUrl = (text: string): boolean => /^https?:\/\//i.test(text) && URL.canParse(text);

export function checked(connection: Connection): Connection {
  const { url, token, urlFrom, tokenFrom } = connection;
  if (!isHttpUrl(url))
    throw new Failure(`${urlFrom} gives "${url}", which is not a URL such as http://127.0.0.1:7470.`);
  if (!/^[ -~]+$/.test(token)) throw new Failure(`The token in ${tokenFrom} must be one line of plain ASCII.`);
  return connection;
}
