// The small files that a backup holds beside its disks, as they travel between a host and a backup-worker.
import type { DiskRef, StateFiles } from '#libs/control';
import { pack } from '#libs/runtime';
import { files } from '../../system/files';
import type { Disks } from '../disks';

export async function readStateFiles(disks: Disks, root: DiskRef): Promise<StateFiles> {
  const { path } = disks.variablesOf(root);
  const found = await files.stat(path);
  return found ? { 'uefi.vars': pack(await files.readAt(path, 0, found.bytes)) } : {};
}
