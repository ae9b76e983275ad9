import { Client, fetchPinnedCa } from '#libs/client';
import { routes } from '#libs/contract';
import { expected, UsageError } from '#libs/notation';
import { Failure } from '#libs/runtime';
import { checked, isHttpUrl, noun, readCa, type Session, variable, verb } from '../core';
import { type Context, contextNamed, editContexts, nameFor, readContexts } from '../core/contexts';
import { argument, option, optionalArgument } from '../core/input';
import { readToken } from '../core/input/token';
import { parsePath, parseRef } from '../core/input/values';
import { table } from '../core/output';
import { describeCaller } from './token';

function parseUrl(text: string): string {
  return isHttpUrl(text) ? text.replace(/(\/v1)?\/*$/, '') : expected('a URL such as https://drover.example:7470');
}

function parsePin(text: string): string {
  const hex = text.replaceAll(':', '').toLowerCase();
  return /^[0-9a-f]{64}$/.test(hex) ? hex : expected('a SHA-256 in hex');
}

async function requireToken(): Promise<string> {
  const token = await readToken();
  if (token === undefined) throw new Failure('No token came on standard input.');
  return token;
}

async function authorityOf(url: string, caFile?: string, pin?: string): Promise<string | undefined> {
  if (caFile !== undefined && pin !== undefined) throw new UsageError('Give --ca or --pin, not both.');
  if (/^https:/i.test(url))
    return pin === undefined ? readCa(caFile ?? variable(process.env, 'DROVER_CA_FILE')) : fetchPinnedCa(url, pin);
  // Else the token would go out in the clear, from one who expects TLS.
  if (caFile !== undefined || pin !== undefined) throw new UsageError('--ca and --pin need an https:// address.');
  return undefined;
}

/** Else the next command would go to another cluster, or as another user, with no word of it. */
function noteOverrides({ terminal }: Session): void {
  const rivals = ['DROVER_URL', 'DROVER_CONTEXT', 'DROVER_DIR', 'DROVER_TOKEN'];
  const rival = rivals.find((name) => variable(process.env, name));
  if (rival) terminal.note(`${rival} is set, and outranks the current context until you unset it.`);
}

export const login = verb({
  name: 'login',
  summary: 'Log in to a cluster',
  details: 'It asks for your token, or reads it from stdin. The login is saved as a context, which later commands use.',
  inputs: {
    url: argument('<url>', "The cluster's URL", parseUrl),
    name: option('--name <name>', "Name for the context (default: the URL's host name)", parseRef),
    caFile: option('--ca <file>', "The cluster's ca.pem, if your system does not trust its certificate", parsePath),
    pin: option('--pin <sha256>', 'Fingerprint of its certificate authority, in place of --ca', parsePin),
  },
  examples: ['login https://drover.example:7470 --ca ca.pem', 'login http://127.0.0.1:7470 --name lab'],
  async run(session, { url, name: given = session.globals.context, caFile, pin }) {
    const ca = await authorityOf(url, caFile, pin);
    const { token } = checked({ url, token: await requireToken(), urlFrom: 'The URL', tokenFrom: 'standard input' });
    const caller = await new Client({ url, token, ca }).call(routes.whoAmI);
    const { before, after } = await editContexts(process.env, (saved) => {
      const name = given ?? nameFor(saved, url);
      return {
        current: name,
        contexts: [...saved.contexts.filter((each) => each.name !== name), { name, url, token, ca }],
      };
    });
    session.show(caller, () => [
      `The context ${after.current ?? ''} is now current. You are ${describeCaller(caller)}.`,
    ]);
    if (after.contexts.length === before.contexts.length)
      session.terminal.note('It replaces the context of that name. To keep several, give each a --name.');
    noteOverrides(session);
  },
});

export const logout = verb({
  name: 'logout',
  summary: 'Forget a saved login',
  details: 'The token itself keeps working until it is revoked.',
  inputs: { given: optionalArgument('[context]', 'Context to forget (default: the current one)', parseRef) },
  examples: ['logout', 'logout lab'],
  async run(session, { given }) {
    const saved = await readContexts(process.env);
    const asked = given ?? session.globals.context ?? variable(process.env, 'DROVER_CONTEXT') ?? saved.current;
    if (asked === null) throw new Failure('No context is current.');
    const { name } = contextNamed(saved, asked);
    await editContexts(process.env, ({ current, contexts }) => ({
      current: current === name ? null : current,
      contexts: contexts.filter((each) => each.name !== name),
    }));
    session.show({ name }, () => [`The context ${name} is forgotten.`]);
  },
});

const contextTable = table<Pick<Context, 'name' | 'url'> & Readonly<{ current: boolean }>>({
  NAME: ({ name, current }) => (current ? `${name} (current)` : name),
  URL: ({ url }) => url,
});

const list = verb({
  name: 'list',
  summary: 'List the clusters that you have logged in to',
  examples: ['context list'],
  async run(session) {
    const { current, contexts } = await readContexts(process.env);
    const items = contexts.map(({ name, url }) => ({ name, url, current: name === current }));
    await session.showList({ items }, contextTable, 'No contexts. Try `drover login URL`.');
  },
});

const use = verb({
  name: 'use',
  summary: 'Switch to another cluster',
  details: 'With no name, it switches back to the local `drover up`.',
  inputs: { name: optionalArgument('[context]', "The context's name", parseRef) },
  examples: ['context use lab', 'context use'],
  async run(session, { name = session.globals.context }) {
    const { after } = await editContexts(process.env, (saved) => ({
      ...saved,
      current: name === undefined ? null : contextNamed(saved, name).name,
    }));
    const { current } = after;
    const news = current === null ? 'No context is current.' : `The context ${current} is now current.`;
    session.show({ current }, () => [news]);
    if (current !== null) noteOverrides(session);
  },
});

export const context = noun('context', 'Switch between clusters', [list, use]);
