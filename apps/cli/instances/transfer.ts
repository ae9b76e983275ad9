// An instance as one file.
import type { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { routes } from '#libs/contract';
import { bytes } from '#libs/notation';
import { Failure } from '#libs/runtime';
import { type Session, verb } from '../core';
import { openSource } from '../core/input';
import { isCutShort, requireRawStdout, save, SAVE_INPUTS, withProgress } from '../core/output';
import { followJob } from './job-progress';
import { ref } from './selection';
import { statusLine } from './views';

export const exportInstance = verb({
  name: 'export',
  summary: 'Save a stopped instance to a file',
  details: 'The file holds its disks and its user data.',
  route: routes.exportInstance,
  inputs: { ref, ...SAVE_INPUTS },
  examples: ['instance export web-1 web-1.tar', 'instance export web-1 - | zstd -o web-1.tar.zst'],
  async run(session, { ref: given, file, overwrite }) {
    if (file === '-') requireRawStdout('export', session.globals);
    const fetch = (): Promise<Readable> => download(session, given);
    try {
      if (file === '-') {
        await pipeline(await fetch(), process.stdout, { end: false });
        session.terminal.note(`${given} is exported`);
      } else {
        const { sizeBytes } = await save(file, overwrite, fetch, () => Promise.resolve());
        session.show({ file, sizeBytes }, () => [`${given} is exported to ${file} (${bytes(sizeBytes)})`]);
      }
    } catch (error) {
      throw isCutShort(error) ? new Failure(`The export of ${given} was cut short. Run it again.`) : error;
    }
  },
});

async function download(session: Session, given: string): Promise<Readable> {
  const client = await session.client();
  const source = await session.waitFor('The export was cancelled, and nothing is kept.', () =>
    followJob(session, given, `gathering the disks of ${given}`, client.receive(routes.exportInstance, { ref: given })),
  );
  return withProgress(source, session.terminal, 'downloading', 'finishing');
}

export async function importExport(session: Session, file: string, name: string | undefined): Promise<void> {
  const client = await session.client();
  const body = withProgress(await openSource(file), session.terminal, 'uploading', 'checking its disks');
  session.show(await client.upload(routes.importInstance, { query: { name } }, body), (instance) => [
    statusLine(instance),
    session.advise(`Start it with \`drover instance start ${instance.name}\`.`),
  ]);
}
