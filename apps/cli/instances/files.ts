// Copying files into and out of a running guest.
import type { Stats } from 'node:fs';
import { chmod, stat } from 'node:fs/promises';
import { basename, join, posix, resolve, win32 } from 'node:path';
import type { Readable } from 'node:stream';
import { HEADERS, routes } from '#libs/contract';
import { bytes, UsageError } from '#libs/notation';
import { AdvisedFailure, type Session, verb } from '../core';
import { argument, flag, openSource, option, optionalArgument, type Source } from '../core/input';
import { parsePath, parseText } from '../core/input/values';
import { isCutShort, PULLED_MODE, save, SAVE_INPUTS, toStdout, withProgress } from '../core/output';
import { ref } from './selection';

const NEEDS_AGENT = 'The guest needs the QEMU guest agent.';

const recursive = flag('-r, --recursive', 'Copy a folder and all that is in it. The guest needs sh and tar');

/** Loaded on demand, since few commands need a library for tar. */
const folders = (): Promise<typeof import('./folders.js')> => import('./folders.js');

const lookAt = (path: string): Promise<Stats | undefined> => stat(path).catch(() => undefined);

/** A pipe has neither a name nor a mode worth keeping. */
async function traitsOf(file: string): Promise<Readonly<{ name?: string; mode?: string; isFolder?: boolean }>> {
  const stats = file === '-' ? undefined : await lookAt(file);
  if (!stats?.isFile()) return { isFolder: stats?.isDirectory() };
  return { name: basename(file), mode: (stats.mode & 0o777).toString(8).padStart(3, '0') };
}

export const push = verb({
  name: 'push',
  summary: 'Copy a file into a running guest',
  details: `${NEEDS_AGENT} A file that is there is replaced once the new one has arrived whole, and keeps its owner.`,
  route: routes.pushFile,
  inputs: {
    ref,
    body: argument('<file>', 'The file to send, or - for stdin', parsePath),
    path: argument('<path>', 'The absolute path of a file or a folder in the guest', parseText),
    mode: option('--mode <mode>', "Give it this mode, such as 600 (default: the file's own)", parseText),
    recursive,
  },
  examples: [
    'instance push web-1 index.html /www',
    'instance push web-1 app.key /etc/app.key --mode 600',
    'instance push web-1 -r site /srv',
  ],
  async run(session, { ref: given, body: file, path, mode, recursive: takesFolders }) {
    const { isFolder, ...traits } = await traitsOf(file);
    if (isFolder) {
      if (!takesFolders) throw new UsageError(`${file} is a folder. Pass -r to copy it.`);
      if (mode !== undefined) throw new UsageError('--mode is for one file. The files of a folder keep their own.');
      const pushed = await (await folders()).pushFolder(session, given, resolve(file), path);
      session.show({ path: pushed }, () => [`${file} is in ${given}, as ${pushed}`]);
      return;
    }
    const client = await session.client();
    const body = withProgress(await openSource(file), session.terminal, 'sending', 'waiting for the guest');
    const query = { path, name: traits.name, mode: mode ?? traits.mode };
    session.show(await client.upload(routes.pushFile, { ref: given, query }, body), (pushed) => [
      `${pushed.path} is in ${given} (${bytes(pushed.sizeBytes)})`,
    ]);
  },
});

/** Only what the user typed has a say in it. */
async function localPathFor(path: string, file: string): Promise<string> {
  if (!(await lookAt(file))?.isDirectory()) return file;
  const name = (path.startsWith('/') ? posix : win32).basename(path);
  if (['', '.', '..'].includes(name)) throw new UsageError(`${path} ends in no name. Say what to call the copy.`);
  return join(file, name);
}

async function download(session: Session, given: string, path: string): Promise<Source & { mode?: number }> {
  const { stream, header } = await (await session.client()).receive(routes.pullFile, { ref: given, query: { path } });
  const mode = header(HEADERS.fileMode);
  const sizeBytes = Number(header(HEADERS.fileSize)) || undefined;
  return { stream, sizeBytes, mode: mode === undefined ? undefined : Number.parseInt(mode, 8) & PULLED_MODE };
}

async function pullFile(
  session: Session,
  given: string,
  path: string,
  file: string,
  overwrite: boolean,
): Promise<void> {
  let mode: number | undefined;
  const fetch = async (): Promise<Readable> => {
    const source = await download(session, given, path);
    mode = source.mode;
    return withProgress(source, session.terminal, 'receiving', 'finishing');
  };
  const { sizeBytes } = await save(file, overwrite, fetch, (draft) => chmod(draft, mode ?? 0o600));
  session.show({ file, sizeBytes }, () => [`${path} is in ${file} (${bytes(sizeBytes)})`]);
}

export const pull = verb({
  name: 'pull',
  summary: 'Copy a file out of a running guest',
  details: `${NEEDS_AGENT} The copy has the file's mode, but just you may write to it. It appears whole or not at all.`,
  route: routes.pullFile,
  inputs: {
    ref,
    path: argument('<path>', 'The absolute path of a file in the guest', parseText),
    file: optionalArgument('[file]', 'A file, a folder, or - for stdout (default: this folder)', parsePath),
    overwrite: SAVE_INPUTS.overwrite,
    recursive,
  },
  examples: [
    'instance pull web-1 /etc/hosts',
    'instance pull web-1 /var/log/app.log - | tail',
    'instance pull web-1 -r /srv/site copy',
  ],
  async run(session, { ref: given, path, file = '.', overwrite, recursive: takesFolders }) {
    if (file === '-' && (takesFolders || session.globals.json))
      throw new UsageError('With -, one file goes to stdout, so neither -r nor --json can be used.');
    try {
      if (file === '-') {
        await toStdout(session.terminal, await download(session, given, path));
        return;
      }
      const local = await localPathFor(path, file);
      const wasFolder = takesFolders && (await (await folders()).pullFolder(session, given, path, local));
      if (wasFolder) session.show({ file: local }, () => [`${path} is in ${local}`]);
      else await pullFile(session, given, path, local, overwrite);
    } catch (error) {
      if (!isCutShort(error)) throw error;
      const advice = `\`drover instance why ${given}\` shows whether the guest stopped. Run the pull again.`;
      throw new AdvisedFailure(`${path} was cut short${file === '-' ? '' : ', and nothing is kept'}.`, advice);
    }
  },
});
