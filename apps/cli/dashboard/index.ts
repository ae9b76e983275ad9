import { spawn } from 'node:child_process';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { routes } from '#libs/contract';
import { findProgram, pause } from '#libs/runtime';
import { catchingSignals, type Env, variable, verb } from '../core';
import { flag } from '../core/input';

/** How long a browser has to start and read the file that leads it on. */
const HANDOVER_MS = 5000;

function findBrowser(env: Env): string | undefined {
  const hasScreen = Boolean(variable(env, 'DISPLAY') ?? variable(env, 'WAYLAND_DISPLAY'));
  return variable(env, 'BROWSER') ?? (hasScreen ? findProgram('xdg-open') : undefined);
}

const asHtml = (text: string): string => text.replace(/[&"<>]/g, (character) => `&#${character.charCodeAt(0)};`);

/** Anybody can read a process's arguments, so the browser is given a private file that leads to the link. */
async function open(browser: string, link: string): Promise<boolean> {
  const folder = await mkdtemp(join(tmpdir(), 'drover-dashboard-'));
  const file = join(folder, 'sign-in.html');
  const waiting = new AbortController();
  const stop = (): void => waiting.abort();
  let hasFailed = false;
  const fail = (): void => {
    hasFailed = true;
    stop();
  };
  try {
    const page = `<!doctype html><title>drover</title><meta http-equiv="refresh" content="0;url=${asHtml(link)}">\n`;
    await writeFile(file, page, { mode: 0o600 });
    const child = spawn(browser, [pathToFileURL(file).href], { detached: true, stdio: 'ignore' });
    child.on('error', fail).on('exit', (status) => status !== 0 && fail());
    child.unref();
    await catchingSignals(stop, () => pause(HANDOVER_MS, waiting.signal));
    return !hasFailed;
  } finally {
    await rm(folder, { recursive: true });
  }
}

export const dashboard = verb({
  name: 'dashboard',
  summary: 'Open the dashboard in a browser',
  details: 'You are signed in with your own token.',
  otherRoutes: [routes.getInventory, routes.createTicket, routes.redeemTicket],
  inputs: { print: flag('--print', 'Print a sign-in link instead') },
  examples: ['dashboard', 'dashboard --print'],
  async run(session, { print }) {
    const { terminal, globals } = session;
    const client = await session.client();
    const { ticket } = await client.call(routes.createTicket);
    const query = globals.project === undefined ? '' : `?project=${encodeURIComponent(globals.project)}`;
    const link = `${client.url}/${query}#token=${ticket}`;
    const browser = print || globals.json ? undefined : findBrowser(process.env);
    if (browser !== undefined) {
      terminal.note(`Opening ${client.url}`);
      if (await open(browser, link)) return;
    }
    const lead = print ? '' : 'No browser could be opened. ';
    session.remark(`${lead}For five minutes this link signs in as you, so keep it to yourself:`);
    session.show({ url: link }, () => [link]);
  },
});
