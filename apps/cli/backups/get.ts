import type { Readable } from 'node:stream';
import { type BackupFileQuery, routes } from '#libs/contract';
import { bytes } from '#libs/notation';
import { AdvisedFailure, meanwhile, type Session, verb } from '../core';
import { argument, option, type Source } from '../core/input';
import { parsePath, parseRef } from '../core/input/values';
import { isCutShort, save, SAVE_INPUTS, toStdout, withProgress } from '../core/output';

export const ref = argument('<backup>', "The backup's id, from `drover backup list`", parseRef);

const LOOK_MS = 2000;

/** The answer does not name its job. Any that is queued to read from that subject waits for the same thing. */
async function obstacleTo(session: Session, id: string, signal: AbortSignal): Promise<string | null | undefined> {
  const { subjectId: subject } = await session.call(routes.getBackup, { ref: id, signal });
  const { items } = await session.call(routes.listJobs, { query: { subject, state: ['queued'] }, signal });
  return items.findLast(({ kind }) => kind === 'get-file')?.reason;
}

async function open(session: Session, id: string, query: BackupFileQuery): Promise<Source> {
  const answer = (await session.client()).receive(routes.getBackupFile, { ref: id, query });
  return meanwhile(answer, LOOK_MS, async (signal) => {
    // Whatever is wrong, the answer will tell.
    const obstacle = await obstacleTo(session, id, signal).catch(() => null);
    if (!signal.aborted) session.terminal.progress(obstacle ?? `looking for ${query.path} in the backup`);
  });
}

export const get = verb({
  name: 'get',
  summary: 'Get one file from a backup, or a folder as a tar',
  details: 'Without -o it goes to stdout. The backup is read inside a throwaway guest, which takes a few seconds.',
  route: routes.getBackupFile,
  inputs: {
    ref,
    path: argument('<path>', 'The path as the guest sees it, such as /etc/hosts', parsePath),
    disk: option('--disk <disk>', 'Disk to look in (default: root)', parseRef),
    partition: option(
      '--partition <name>',
      "A partition's number or an LVM volume's name (default: try each)",
      parseRef,
    ),
    file: option('-o, --output <file>', 'Write it to this file, whole or not at all', parsePath),
    overwrite: SAVE_INPUTS.overwrite,
  },
  examples: [
    'backup get ID /etc/hosts',
    'backup get ID /srv/www -o www.tar',
    'backup get ID /shop.db --disk data -o shop.db',
  ],
  async run(session, { ref: id, file = '-', overwrite, ...query }) {
    const download = async (): Promise<Readable> =>
      withProgress(await open(session, id, query), session.terminal, 'downloading', 'finishing');
    try {
      if (file === '-') await toStdout(session.terminal, await open(session, id, query));
      else {
        const { sizeBytes } = await save(file, overwrite, download, () => Promise.resolve());
        session.show({ file, sizeBytes }, () => [`${query.path} is in ${file} (${bytes(sizeBytes)})`]);
      }
    } catch (error) {
      if (!isCutShort(error)) throw error;
      throw new AdvisedFailure(`${query.path} was cut short.`, '`drover job list` may say why.');
    }
  },
});
