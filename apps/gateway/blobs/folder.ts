// The folder that all gateways share. Every name in it says what the file is:
//
//   HEX                a blob, by its SHA-256
//   OWNER.lease        work under way, written to while it lasts. Once it is stale, all of OWNER's files are litter
//   OWNER.RANDOM.draft bytes that are not yet a blob
//   OWNER.HEX.pin      the work needs this blob, although the log may not name it
//   OWNER.HEX.doomed   a blob that a sweep has set aside, and will delete or put back
//
// There are no subfolders: an NFS client that changes a folder also learns of others' changes to it.
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';

export type Entry = Readonly<{ path: string; kind: string; owner: string; hex: string }>;

export const digestOf = (hex: string): string => `sha256:${hex}`;

export const hexOf = (digest: string): string | undefined => /^sha256:([0-9a-f]{64})$/.exec(digest)?.[1];

/** Files of any other name are not drover's, and are left out. */
export async function listFolder(dir: string): Promise<Entry[]> {
  return (await readdir(dir)).flatMap((name) => {
    const path = join(dir, name);
    if (/^[0-9a-f]{64}$/.test(name)) return { path, kind: 'blob', owner: '', hex: name };
    const [, owner, hex = '', kind] = /^([\w-]+)(?:\.([\w-]+))?\.(lease|draft|pin|doomed)$/.exec(name) ?? [];
    return owner && kind ? { path, kind, owner, hex } : [];
  });
}

export const ofKind = (entries: readonly Entry[], kind: string): Entry[] =>
  entries.filter((entry) => entry.kind === kind);
