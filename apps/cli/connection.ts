import { homedir } from 'node:os';
import { isAbsolute, join, resolve } from 'node:path';
import { Failure, readJsonFile } from '#libs/runtime';

type Env = Readonly<Record<string, string | undefined>>;

/** `urlFrom` and `tokenFrom` are a variable's name or a file's path, for messages. */
export type Connection = Readonly<{ url: string; token: string; urlFrom: string; tokenFrom: string }>;

/** The XDG specification has a relative path ignored. */
const dataHome = ({ XDG_DATA_HOME = '' }: Env): string =>
  isAbsolute(XDG_DATA_HOME) ? XDG_DATA_HOME : join(homedir(), '.local', 'share');

/** An empty variable counts as unset. */
const variable = (env: Env, name: string): string | undefined => env[name]?.trim() || undefined;

export const clusterDir = (given: string | undefined, env: Env): string =>
  resolve(given ?? variable(env, 'DROVER_DIR') ?? join(dataHome(env), 'drover'));

export const agentDir = (given: string | undefined, env: Env): string =>
  resolve(given ?? join(dataHome(env), 'drover-agent'));

/** A token goes only to the URL that it came with, unless DROVER_TOKEN is given alone. `--dir` outranks DROVER_URL. */
export async function findCluster(dir: string | undefined, env: Env): Promise<Connection> {
  const url = variable(env, 'DROVER_URL');
  const token = variable(env, 'DROVER_TOKEN');
  const named = url !== undefined && dir === undefined;
  if (named && token) return checked({ url, token, urlFrom: 'DROVER_URL', tokenFrom: 'DROVER_TOKEN' });

  const path = join(clusterDir(dir, env), 'cluster.json');
  const stored = await readJsonFile(path, parseClusterFile);
  if (named && stored?.url !== url.replace(/\/+$/, '')) {
    throw new Failure(
      "DROVER_URL is set, but DROVER_TOKEN is not. Set it to the token in that cluster's cluster.json.",
    );
  }
  if (!stored) {
    throw new Failure(`There is no ${path}. Start a cluster with \`drover up\`, or set DROVER_URL and DROVER_TOKEN.`);
  }
  const own = token && url === undefined ? { token, tokenFrom: 'DROVER_TOKEN' } : { tokenFrom: path };
  return checked({ ...stored, urlFrom: path, ...own });
}

function parseClusterFile(file: unknown): Pick<Connection, 'url' | 'token'> {
  if (typeof file === 'object' && file !== null && 'url' in file && 'token' in file) {
    const { url, token } = file;
    if (typeof url === 'string' && typeof token === 'string') return { url, token };
  }
  throw new Error('it needs a "url" and a "token"');
}

function checked(connection: Connection): Connection {
  const { url, token, urlFrom, tokenFrom } = connection;
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) {
    throw new Failure(`${urlFrom} gives "${url}", which is not a URL such as http://127.0.0.1:7470.`);
  }
  if (!/^[ -~]+$/.test(token)) throw new Failure(`The token in ${tokenFrom} must be one line of plain ASCII.`);
  return connection;
}
