// A disk that is restored behind its guest reads as zeros wherever it has not been filled yet, and nothing in it tells
// so. An empty file beside it does. That is made before the disk, and removed once all its data is durable.
import type { DiskRef, DiskSpec } from '#libs/control';
import { Failure } from '#libs/runtime';
import { files } from '../../system/files';
import type { Pool } from '../pools';
import { SideFiles } from '../side-files';
import { exists } from '../temp-files';

const SUFFIX = 'partial';

export const notYetWhole = ({ name }: DiskSpec): Failure =>
  new Failure(
    `The disk ${name} is only partly restored from its backup. ` +
      'Wait until that ends, or restore the backup again if it was broken off.',
  );

export class PartialMark {
  private readonly beside: SideFiles;

  constructor(
    private readonly pool: Pool,
    { id }: DiskRef,
  ) {
    this.beside = new SideFiles(pool, id);
  }

  async exists(): Promise<boolean> {
    return this.pool.kind === 'dir' && exists(this.beside.pathOf(SUFFIX));
  }

  async put(): Promise<void> {
    if (this.pool.kind !== 'dir') throw new Failure('Only a disk in a folder can be restored while its guest runs.');
    await this.beside.put(SUFFIX, (temp) => files.create(temp));
  }

  async remove(): Promise<void> {
    await files.remove(this.beside.pathOf(SUFFIX));
    await files.sync(this.beside.folder);
  }
}
