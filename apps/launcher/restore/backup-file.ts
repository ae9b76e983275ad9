import { stat } from 'node:fs/promises';
import type { Readable } from 'node:stream';
import { examineBackup, type Examined, type Receiver } from '#libs/backup';
import type { Cluster, Command } from '#libs/domain';
import { Failure } from '#libs/runtime';
import { KEY_FILES } from '../layout';

/** Opens the file at a path, or takes one that is open, and shows how much of it has been read. */
export type Opener = (
  file: string | Readonly<{ stream: Readable; sizeBytes: number | undefined }>,
  doing: string,
) => Promise<AsyncIterable<Buffer>>;

/** What a restore does to the log once its new generation has begun, and what the operator should know of that. */
export type Sequel = Readonly<{ commands: readonly Command[]; remarks: readonly string[] }>;

export type Origin = Readonly<{
  name: string;
  read(doing: string): Promise<AsyncIterable<Buffer>>;
  /** Set if it can be read only once. */
  isPipe?: boolean;
  sequelOf?(cluster: Cluster): Sequel;
}>;

export class BackupFile {
  constructor(private readonly origin: Origin) {}

  static async at(path: string, open: Opener): Promise<BackupFile> {
    const found = await stat(path).catch(() => undefined);
    const isPipe = path === '-' || !!found?.isFIFO() || !!found?.isCharacterDevice() || !!found?.isSocket();
    return new BackupFile({ name: path === '-' ? 'The input' : path, read: (doing) => open(path, doing), isPipe });
  }

  get name(): string {
    return this.origin.name;
  }

  sequelOf(cluster: Cluster): Sequel {
    return this.origin.sequelOf?.(cluster) ?? { commands: [], remarks: [] };
  }

  async examine(doing: string, receiver?: Receiver): Promise<Examined> {
    const { name } = this;
    const examined = await examineBackup(name, await this.origin.read(doing), receiver);
    // Any other name could be that of a file which means something else in a cluster's folder.
    const unknown = [...examined.keys.keys()].find((key) => !KEY_FILES.includes(key));
    if (unknown !== undefined)
      throw new Failure(`${name} holds the key ${unknown}, which this drover does not know. Upgrade it.`);
    return examined;
  }

  async examineForRestore(): Promise<Examined> {
    if (this.origin.isPipe)
      throw new Failure('A restore reads its backup twice, so it cannot take one from a pipe. Save it as a file.');
    return this.examine('checking');
  }
}
