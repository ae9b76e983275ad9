// What a folder needs beside its log and its blobs, for `drover up` to be the cluster that was backed up.
import { mkdir, readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Examined } from '#libs/backup';
import type { Cluster } from '#libs/domain';
import { orIfAbsent, writeFileDurably } from '#libs/runtime';
import { identifyFolder, storageIdOf } from '#libs/slot';
import { isLocalHost, layoutOf } from '../layout';

/** Gives what the operator should know. */
export async function fillFolder(dir: string, { keys, cluster }: Examined): Promise<string[]> {
  const remarks: (string | undefined)[] = [];
  for (const [name, content] of keys) remarks.push(await placeKey(join(dir, name), content));
  remarks.push(await markSharedFolder(layoutOf(dir).shared, cluster));
  return remarks.filter((remark) => remark !== undefined);
}

/** A key that is there may be newer than the backup, and is the one that the hosts know. */
async function placeKey(path: string, content: Buffer): Promise<string | undefined> {
  const present = await orIfAbsent(undefined, readFile(path));
  if (present) return present.equals(content) ? undefined : `${path} differs from the backup's, and is kept.`;
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  await writeFileDurably(path, content);
  return undefined;
}

/**
 * The log names its shared folder by an id. A new folder may take that id only if no host can still be reading the old
 * one, where it would never see a fence.
 */
async function markSharedFolder(shared: string, { root, hosts }: Cluster): Promise<string | undefined> {
  if (root.storage === null) return undefined;
  if ([...hosts.values()].every(({ name }) => isLocalHost(name))) {
    await mkdir(shared, { recursive: true, mode: 0o700 });
    await identifyFolder(shared, root.storage);
  }
  if ((await storageIdOf(shared)) === root.storage) return undefined;
  return (
    `${shared} is not the cluster's shared folder, so no host can take ha guests. Put that folder there. ` +
    `Or, once every host uses this one, write ${root.storage} to fencing/storage-id in it.`
  );
}
