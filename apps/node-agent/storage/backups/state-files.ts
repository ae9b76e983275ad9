// The small files that a backup holds beside its disks, as they travel between a host and a backup-worker.
import { gzipSync } from 'node:zlib';
import type { DiskRef, StateFiles } from '#libs/control';
import { files } from '../../system/files';
import type { Disks } from '../disks';

export const pack = (bytes: Buffer): string => gzipSync(bytes).toString('base64');

export async function readStateFiles(disks: Disks, root: DiskRef): Promise<StateFiles> {
  const { path } = disks.variablesOf(root);
  const found = await files.stat(path);
  return found ? { 'uefi.vars': pack(await files.readAt(path, 0, found.bytes)) } : {};
}
