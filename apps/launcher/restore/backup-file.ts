import { stat } from 'node:fs/promises';
import { examineBackup, type Examined, type Receiver } from '#libs/backup';
import { Failure } from '#libs/runtime';
import { KEY_FILES } from '../layout';

/** Opens the file, and shows how much of it has been read. */
export type Opener = (path: string, doing: string) => Promise<AsyncIterable<Buffer>>;

export class BackupFile {
  constructor(
    readonly path: string,
    private readonly open: Opener,
  ) {}

  async examine(doing: string, receiver?: Receiver): Promise<Examined> {
    const name = this.path === '-' ? 'The input' : this.path;
    const examined = await examineBackup(name, await this.open(this.path, doing), receiver);
    // Any other name could be that of a file which means something else in a cluster's folder.
    const unknown = [...examined.keys.keys()].find((key) => !KEY_FILES.includes(key));
    if (unknown !== undefined)
      throw new Failure(`${name} holds the key ${unknown}, which this drover does not know. Upgrade it.`);
    return examined;
  }

  async examineForRestore(): Promise<Examined> {
    const found = await stat(this.path).catch(() => undefined);
    if (this.path === '-' || found?.isFIFO() || found?.isCharacterDevice() || found?.isSocket())
      throw new Failure('A restore reads its backup twice, so it cannot take one from a pipe. Save it as a file.');
    return this.examine('checking');
  }
}
