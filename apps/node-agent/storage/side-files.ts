// The plain files that belong to an id: its console log, its state files with their snapshots, the mark of a disk
// that is partly restored, or saved memory.
import { dirname, join } from 'node:path';
import { orIfAbsent } from '#libs/runtime';
import { files } from '../system/files';
import type { Pool } from './pools';
import { tempPathOf } from './temp-files';

/** What follows `ID.` in the name of a whole file that goes wherever its disk goes. */
export const isSideSuffix = (suffix: string): boolean =>
  /^(console(\.\w{1,8})?|(vars|tpm)(\.[\w-]{1,64})?|partial)$/.test(suffix);

export class SideFiles {
  readonly folder: string;

  constructor(
    private readonly pool: Pool,
    private readonly id: string,
  ) {
    this.folder = dirname(pool.fileOf(id, 'console'));
  }

  pathOf(suffix: string): string {
    return join(this.folder, `${this.id}.${suffix}`);
  }

  async suffixes(): Promise<string[]> {
    return (await this.all()).filter(isSideSuffix);
  }

  /** Replaces that file with what `write` makes, all at once. */
  async put(suffix: string, write: (temp: string) => Promise<unknown>): Promise<void> {
    const temp = tempPathOf(this.pathOf(suffix));
    await files.makeFolder(this.folder);
    try {
      await write(temp);
      await files.rename(temp, this.pathOf(suffix));
    } finally {
      await files.remove(temp);
    }
    await files.sync(this.folder);
  }

  async renameFrom(id: string): Promise<void> {
    const former = new SideFiles(this.pool, id);
    const suffixes = await former.suffixes();
    for (const suffix of suffixes)
      await orIfAbsent(undefined, files.rename(former.pathOf(suffix), this.pathOf(suffix)));
    if (suffixes.length > 0) await files.sync(this.folder);
  }

  /** Those that are half made go too. */
  async remove(): Promise<void> {
    for (const suffix of await this.all()) {
      if (/^(console|vars|tpm|memory|partial)\b/.test(suffix)) await files.remove(this.pathOf(suffix));
      if (suffix === 'upload') await files.removeTree(this.pathOf(suffix));
    }
  }

  private async all(): Promise<string[]> {
    const names = await orIfAbsent([], files.list(this.folder));
    return names.filter((name) => name.startsWith(`${this.id}.`)).map((name) => name.slice(this.id.length + 1));
  }
}
