// Deletes the blobs that nothing needs, while other gateways may be storing the same bytes. A sweep first sets a blob
// aside, then reads the pins, and then the log. Work first pins, then puts its own copy in place, and unpins only once
// the log has answered. So the sweep sees the pin, or sees the log name the blob, or holds a copy that has been replaced.
import { rename, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { orIfAbsent } from '#libs/runtime';
import { digestOf, type Entry, listFolder, ofKind } from './folder';
import { Lease, LEASE_LIFE_MS } from './lease';

/** The digests that the log names, counting all that was committed before the call. */
export type ReadInUse = () => Promise<Pick<ReadonlySet<string>, 'has'>>;

export async function sweep(dir: string, readInUse: ReadInUse): Promise<void> {
  const entries = await listFolder(dir);
  const isNeeded = await readNeeds(entries, readInUse);
  if (entries.every(({ kind, hex }) => kind === 'blob' && isNeeded(hex))) return;
  const lease = await Lease.take(dir, 'sweep');
  try {
    await clearLapsed(dir, entries, (await stat(lease.path)).mtimeMs);
    await deleteUnneeded(dir, lease, readInUse);
  } finally {
    await lease.release();
  }
}

async function readNeeds(entries: readonly Entry[], readInUse: ReadInUse): Promise<(hex: string) => boolean> {
  const pinned = new Set(ofKind(entries, 'pin').map(({ hex }) => hex));
  const inUse = await readInUse();
  return (hex) => pinned.has(hex) || inUse.has(digestOf(hex));
}

async function clearLapsed(dir: string, entries: readonly Entry[], nowMs: number): Promise<void> {
  for (const { kind, owner, path } of entries) {
    if (kind === 'blob' || kind === 'doomed') continue;
    const leasePath = join(dir, `${owner}.lease`);
    const lease = await orIfAbsent(undefined, stat(leasePath));
    if (lease && nowMs - lease.mtimeMs < LEASE_LIFE_MS) continue;
    await rm(leasePath, { force: true });
    await rm(path, { force: true });
  }
}

async function deleteUnneeded(dir: string, { owner }: Lease, readInUse: ReadInUse): Promise<void> {
  const entries = await listFolder(dir);
  const wasNeeded = await readNeeds(entries, readInUse);
  // What another sweep has set aside is settled here too, since that one may have died.
  const doomed: Pick<Entry, 'path' | 'hex'>[] = ofKind(entries, 'doomed');
  for (const { path, hex } of ofKind(entries, 'blob').filter((blob) => !wasNeeded(blob.hex))) {
    const aside = join(dir, `${owner}.${hex}.doomed`);
    await orIfAbsent(undefined, rename(path, aside));
    doomed.push({ path: aside, hex });
  }
  if (doomed.length === 0) return;
  const isNeeded = await readNeeds(await listFolder(dir), readInUse);
  for (const { path, hex } of doomed)
    await orIfAbsent(undefined, isNeeded(hex) ? rename(path, join(dir, hex)) : rm(path));
}
