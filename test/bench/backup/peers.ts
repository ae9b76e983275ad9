// restic and borg, given a disk as a raw file. Both compress and encrypt, and borg cuts it as its manual advises for disks.
import { mkdir, rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { requireProgram, runProgram } from '#libs/runtime';
import { condaProgram } from '../../support/conda';

export type Peer = Readonly<{
  name: string;
  /** Makes an empty repository in this folder. */
  init(repository: string): Promise<unknown>;
  backUp(repository: string, disk: string, archive?: string): Promise<unknown>;
  /** Its one backup, into this folder. */
  restore(repository: string, target: string): Promise<unknown>;
}>;

export const LONG = { timeoutMs: 3600_000 };

const NEWER = condaProgram('restic');
const RESTIC = NEWER ?? requireProgram('restic');

export const resticEnv = (repository: string, password = 'bench'): NodeJS.ProcessEnv => ({
  ...{ RESTIC_REPOSITORY: repository, RESTIC_PASSWORD: password, RESTIC_CACHE_DIR: `${repository}.cache` },
  PATH: process.env.PATH,
});

const restic = (repository: string, args: string[], cwd = '/'): Promise<string> =>
  runProgram(RESTIC, args, { ...LONG, cwd, env: resticEnv(repository) });

const borg = (repository: string, args: string[], cwd = '/'): Promise<string> =>
  runProgram('borg', args, {
    ...{ ...LONG, cwd },
    env: { BORG_REPO: repository, BORG_PASSPHRASE: 'bench', BORG_BASE_DIR: `${repository}.cache` },
  });

const BORG_OPTIONS = ['--chunker-params', 'fixed,1048576', '--sparse', '--compression', 'zstd,1'];

export const PEERS: readonly Peer[] = [
  {
    name: 'restic',
    init: (repository) => restic(repository, ['init', '--repository-version', '2']),
    backUp: (repository, disk) => restic(repository, ['backup', '--quiet', basename(disk)], dirname(disk)),
    restore: (repository, target) =>
      restic(repository, ['restore', 'latest', '--target', target, ...(NEWER ? ['--sparse'] : [])]),
  },
  {
    name: 'borg',
    init: (repository) => borg(repository, ['init', '--encryption', 'repokey']),
    backUp: (repository, disk, archive = 'first') =>
      borg(repository, ['create', ...BORG_OPTIONS, `::${archive}`, basename(disk)], dirname(disk)),
    restore: (repository, target) => borg(repository, ['extract', '--sparse', '::first'], target),
  },
];

export const versions = async (): Promise<string[]> =>
  [await runProgram(RESTIC, ['version']), await runProgram('borg', ['--version'])].map((line) =>
    line.trim().split(' ').slice(0, 2).join(' '),
  );

export const mebibytesIn = async (folder: string): Promise<number> =>
  Math.round(parseInt(await runProgram('du', ['--apparent-size', '-sk', folder])) / 1024);

export async function freshFolder(parent: string, name: string): Promise<string> {
  const folder = join(parent, name);
  await rm(folder, { recursive: true, force: true });
  await mkdir(folder, { recursive: true });
  return folder;
}
