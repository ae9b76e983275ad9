// A folder travels as one tar file, which waits in the guest's /var/tmp. The guest's own tar packs or unpacks it.
import { posix } from 'node:path';
import { routes } from '#libs/contract';
import { UsageError } from '#libs/notation';
import { Failure, lastWords } from '#libs/runtime';
import type { Session } from '../core';
import { withProgress } from '../core/output';
import { packFolder, unpackFolder } from './folder-archive';

const LONGEST_EXEC_SECONDS = 600;

const MAKE_ARCHIVE = 'mktemp /var/tmp/.drover-XXXXXXXX';

/** ARCHIVE PATH NAME. It prints where the folder went. */
const UNPACK = `
  folder=$2
  [ ! -d "$folder" ] || folder=\${folder%/}/$3
  [ -d "$folder" ] || mkdir "$folder" || exit
  tar -x -f "$1" -C "$folder" && printf %s "$folder"
`;

/** ARCHIVE PATH */
const PACK = 'tar -c -f "$1" -C "$2" .';

type Shell = (script: string, ...args: string[]) => Promise<string>;

const shellIn =
  (session: Session, ref: string): Shell =>
  async (script, ...args) => {
    const body = { command: ['sh', '-c', script, 'sh', ...args], timeoutSeconds: LONGEST_EXEC_SECONDS };
    const { exitCode, stdout, stderr } = await session.call(routes.exec, { ref, body });
    if (exitCode !== 0) throw new Failure(`The guest says: ${lastWords(stderr) || `exit status ${exitCode}`}`);
    return stdout.replace(/\n$/, '');
  };

async function withArchive<T>(sh: Shell, work: (archive: string) => Promise<T>): Promise<T> {
  const archive = await sh(MAKE_ARCHIVE);
  try {
    return await work(archive);
  } finally {
    await sh('rm -f "$1"', archive).catch(() => undefined);
  }
}

function requireUnixPath(path: string): void {
  if (!posix.isAbsolute(path)) throw new UsageError('With -r, the path in the guest must start with /.');
}

/** Gives the folder's path in the guest. Nothing there changes until all of it has arrived. */
export async function pushFolder(session: Session, ref: string, folder: string, path: string): Promise<string> {
  requireUnixPath(path);
  const [client, sh] = [await session.client(), shellIn(session, ref)];
  return withArchive(sh, async (archive) => {
    const source = { stream: packFolder(folder), sizeBytes: undefined };
    const body = withProgress(source, session.terminal, 'sending', 'waiting for the guest');
    await client.upload(routes.pushFile, { ref, query: { path: archive } }, body);
    return sh(UNPACK, archive, path, posix.basename(folder));
  });
}

/** Says whether the path is a folder. If it is not, nothing is done. */
export async function pullFolder(session: Session, ref: string, path: string, folder: string): Promise<boolean> {
  requireUnixPath(path);
  const [client, sh] = [await session.client(), shellIn(session, ref)];
  if ((await sh('[ ! -d "$1" ] || echo folder', path)) === '') return false;
  const skipped = await withArchive(sh, (archive) =>
    unpackFolder(folder, async () => {
      await sh(PACK, archive, path);
      const source = await client.receive(routes.pullFile, { ref, query: { path: archive } });
      return withProgress(source, session.terminal, 'receiving', 'finishing');
    }),
  );
  if (skipped > 0) session.terminal.note(`Devices and pipes are left out: ${skipped}.`);
  return true;
}
