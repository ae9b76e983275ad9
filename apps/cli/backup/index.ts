import { createReadStream } from 'node:fs';
import { PassThrough, type Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import type { Checked, RestoreSource } from '#apps/launcher';
import type { BackupSummary } from '#libs/backup';
import { routes } from '#libs/contract';
import { bytes, expected, moment, UsageError } from '#libs/notation';
import { parseUrl, readAccess, S3_INPUTS } from '../backups/store-access';
import { AdvisedFailure, clusterDir, type Session, variable, verb } from '../core';
import { flag, openSource, option, optionalArgument, type Source, type ValuesOf } from '../core/input';
import { parsePath } from '../core/input/values';
import { isCutShort, type Line, requireRawStdout, save, SAVE_INPUTS, sheet, withProgress } from '../core/output';

const CAUTION = "It holds the cluster's secrets, so keep it safe. It holds no guests' disks.";

const contentsOf = (backup: Checked): Line[] =>
  sheet({
    ...(backup.snapshot !== undefined && { Snapshot: backup.snapshot.slice(0, 8) }),
    Cluster: backup.cluster,
    Taken: `${moment(backup.time)} by drover ${backup.release}`,
    Log: `${backup.position} events, to generation ${backup.generation}`,
    Hosts: backup.hosts,
    Instances: backup.instances,
    Blobs: backup.blobs,
    'Missing blobs': { lines: backup.missingBlobs },
    Keys: backup.keys.join(', ') || 'none: `drover serve` has them in its environment',
  });

export const backup = verb({
  name: 'backup',
  summary: 'Back up the running cluster to one file',
  details: "The file holds the event log, images, charms and keys, so keep it safe. It does not hold guests' disks.",
  route: routes.backUp,
  inputs: SAVE_INPUTS,
  examples: ['admin backup drover.tar', 'admin backup - | gpg --encrypt -r ops -o drover.tar.gpg'],
  async run(session, { file, overwrite }) {
    if (file === '-') requireRawStdout('backup', session.globals);
    await (file === '-' ? backUpToStdout(session) : backUpToFile(session, file, overwrite)).catch((error: unknown) => {
      if (!isCutShort(error)) throw error;
      throw new AdvisedFailure('The backup was cut short.', "Run it again. The gateway's log may say why.");
    });
  },
});

async function download(session: Session): Promise<Readable> {
  const source = await (await session.client()).receive(routes.backUp, {});
  return withProgress(source, session.terminal, 'downloading', 'checking');
}

async function examine(source: AsyncIterable<Buffer>): Promise<BackupSummary> {
  // Loaded late, since it brings in every fold.
  const { examineBackup, summaryOf } = await import('#libs/backup');
  return summaryOf(await examineBackup('The backup', source));
}

async function backUpToFile(session: Session, file: string, overwrite: boolean): Promise<void> {
  const check = (draft: string): Promise<BackupSummary> => examine(createReadStream(draft));
  const { sizeBytes, checked } = await save(file, overwrite, () => download(session), check);
  session.show({ file, sizeBytes, ...checked }, () => [
    `The backup is in ${file} (${bytes(sizeBytes)}), and is whole.`,
    ...contentsOf(checked),
    CAUTION,
  ]);
}

/** What has been written cannot be taken back, so only the exit status says whether it is whole. */
async function backUpToStdout(session: Session): Promise<void> {
  const source = await download(session);
  const copy = source.pipe(new PassThrough());
  const [checked] = await Promise.all([examine(copy), pipeline(source, process.stdout, { end: false })]);
  session.terminal.note('The backup is whole.', ...contentsOf(checked), CAUTION);
}

const parseSnapshot = (text: string): string =>
  /^[\da-f]{1,64}$/.test(text) ? text : expected("restic's id for a snapshot, or the start of that");

const STORE_INPUTS = {
  url: option('--store <url>', 'Take the backup from this store: a folder, or s3://BUCKET/PATH', parseUrl),
  key: option('--key-file <file>', 'With --store: a file with what `drover store key` printed', parsePath),
  snapshot: option('--snapshot <id>', 'With --store: take this snapshot, and not the newest', parseSnapshot),
  ...S3_INPUTS,
};

async function sourceOf(file: string | undefined, given: ValuesOf<typeof STORE_INPUTS>): Promise<RestoreSource> {
  const { url, snapshot } = given;
  if (file !== undefined && Object.values(given).every((value) => value === undefined)) return file;
  if (file !== undefined || url === undefined) throw new UsageError('Give a file, or else --store and --key-file.');
  if (given.key === undefined) throw new UsageError('--store needs --key-file.');
  const { key: password = '', login, endpoint = null, region = null } = await readAccess({ ...given, url });
  if (!url.startsWith('s3://') && (login ?? endpoint ?? region))
    throw new UsageError('--endpoint, --region and --login-file are for a store in S3.');
  const s3 = login && { endpoint, region, accessKeyId: login.accessKeyId, secretAccessKey: login.secretAccessKey };
  return { url, password, snapshot, s3 };
}

export const restore = verb({
  name: 'restore',
  summary: 'Restore a cluster from a backup',
  details:
    "Use it when the database is lost. It restores into the cluster's folder, or into the empty database at DROVER_DATABASE_URL.",
  inputs: {
    file: optionalArgument('[file]', 'A file from `drover admin backup`', parsePath),
    check: flag('--check', 'Only check the backup. The file may then be - for stdin'),
    ...STORE_INPUTS,
  },
  examples: [
    'admin restore drover.tar --dir ./lab',
    'admin restore drover.tar --check',
    'admin restore --store /srv/backups --key-file vault.key',
  ],
  async run(session, { file, check, ...store }) {
    const source = await sourceOf(file, store);
    const { terminal, globals } = session;
    const launcher = await import('#apps/launcher');
    const open = async (from: string | Source, doing: string): Promise<Readable> =>
      withProgress(typeof from === 'string' ? await openSource(from) : from, terminal, doing, `${doing}: done`);
    if (check) {
      const checked = await launcher.checkBackup(source, open);
      session.show(checked, () => ['The backup is whole, and can be restored.', ...contentsOf(checked)]);
      return;
    }
    const toDatabase = globals.dir === undefined && variable(process.env, 'DROVER_DATABASE_URL') !== undefined;
    const dir = clusterDir(globals.dir, process.env);
    const restored = await launcher.restore(source, toDatabase ? 'database' : { dir }, open);
    if (!restored) throw new AdvisedFailure('The restore was interrupted.', 'It can be run again.');
    const start = toDatabase ? 'Start the services' : `Start it with \`drover up --dir ${dir}\` and its usual flags`;
    session.show(restored, () => [
      `Restored into ${toDatabase ? 'the database' : dir}, as generation ${restored.generation}.`,
      ...contentsOf(restored.backup),
      ...restored.remarks,
      `${start}. Nothing is placed, fenced or deleted until every host has said what it runs.`,
      ...(file === undefined ? ['Then `drover backup restore --all` brings back guests whose disks are lost.'] : []),
      `Only the cluster's own admin token works, until you pass the others to \`drover token confirm\`. \`drover token list\` shows them.`,
    ]);
  },
});

export const waive = verb({
  name: 'waive',
  summary: 'Stop waiting for silent hosts after a restore',
  details:
    'A restored cluster waits until every host has reported. Be sure that the missing hosts are off before you run this.',
  route: routes.waiveHosts,
  examples: ['admin waive'],
  async run(session) {
    const { recovering } = await session.call(routes.getCluster);
    session.show(await session.call(routes.waiveHosts), () => [
      recovering
        ? 'The cluster acts again. The guests of a silent host stay orphaned until it returns, or `drover host fence`.'
        : 'The cluster was waiting for no host.',
    ]);
  },
});
