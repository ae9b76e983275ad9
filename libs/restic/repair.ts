// Takes damage out of a repository, so that a prune cannot keep a bad copy of a blob in place of a good one. It needs the
// exclusive lock. Each step writes before it removes, and the index never lists a pack that has gone. So a repair may be
// killed at any point and run again. Nothing is thrown away: what is removed lies in damaged/.
import { asDamage, DamagedData } from './damage';
import { readIndexFile, writeIndexFiles } from './format/index-file';
import { idOf, packPath } from './format/names';
import { type Pack, PackBuilder, type PackedBlob, readHeader, sealedBound } from './format/pack';
import { readSnapshot } from './format/snapshot';
import { blobIn, findFault } from './pack-check';
import type { Repository } from './repository';

type Job = Readonly<{
  repository: Repository;
  /** Rejects unless the lock is still held. */
  confirmLock(): Promise<void>;
  advance(bytes: number): void;
}>;

type Survey = Readonly<{
  /** What the index lists of each suspect pack, and in which files. */
  suspects: Map<string, { blobs: Map<number, PackedBlob>; files: Set<string> }>;
  indexed: Set<string>;
  damagedFiles: string[];
}>;

async function survey(job: Job, packs: readonly string[]): Promise<Survey> {
  const suspects: Survey['suspects'] = new Map(packs.map((id) => [id, { blobs: new Map(), files: new Set() }]));
  const found: Survey = { suspects, indexed: new Set(), damagedFiles: [] };
  for (const file of await job.repository.backend.list('index')) {
    const listed = await readIndexFile(job.repository, file).catch(asDamage);
    job.advance(1);
    if (listed instanceof DamagedData) found.damagedFiles.push(file);
    for (const { id, blobs } of Array.isArray(listed) ? listed : []) {
      found.indexed.add(id);
      suspects.get(id)?.files.add(file);
      for (const blob of blobs) suspects.get(id)?.blobs.set(blob.offset, blob);
    }
  }
  return found;
}

async function setAside(job: Job, path: string): Promise<void> {
  const { backend } = job.repository;
  const content = await backend.load(path);
  if (!content) return;
  await backend.save(`damaged/${path.slice(path.lastIndexOf('/') + 1)}`, content, idOf(content));
  await job.confirmLock();
  await backend.remove(path);
}

async function saveGoodBlobs(job: Job, blobs: readonly PackedBlob[], content: Buffer): Promise<void> {
  const { repository } = job;
  for (const type of ['data', 'tree'] as const) {
    const ofType = blobs.filter((blob) => blob.type === type);
    const space = Buffer.allocUnsafe(ofType.reduce((sum, { plainLength }) => sum + sealedBound(plainLength), 0));
    const builder = new PackBuilder(repository.key, type, space);
    for (const blob of ofType) {
      const plain = blobIn(repository.key, content, blob);
      if (plain) builder.add(blob.id, plain);
    }
    const saved = await repository.savePack(builder);
    await job.confirmLock();
    await writeIndexFiles(repository, saved);
  }
}

async function dropFromIndex(job: Job, file: string, packs: ReadonlySet<string>): Promise<void> {
  const kept = ((await readIndexFile(job.repository, file)) ?? []).filter(({ id }) => !packs.has(id));
  await job.confirmLock();
  await writeIndexFiles(job.repository, kept);
  await job.repository.backend.remove(`index/${file}`);
  job.advance(1);
}

/** Lists again, from their own headers, the packs that only a damaged index file knew. Gives those that are not sound. */
async function indexStrays(job: Job, { indexed }: Survey): Promise<string[]> {
  const { backend, key } = job.repository;
  const [sound, unsound]: [Pack[], string[]] = [[], []];
  for (const id of (await backend.list('data')).filter((pack) => !indexed.has(pack))) {
    const content = await backend.load(packPath(id));
    const blobs = content && readHeader(key, content);
    if (blobs && !findFault(key, { id, blobs }, content)) sound.push({ id, blobs });
    else unsound.push(id);
    job.advance(content?.length ?? 1);
  }
  await job.confirmLock();
  await writeIndexFiles(job.repository, sound);
  return unsound;
}

async function repairPacks(job: Job, { suspects }: Survey): Promise<void> {
  const { backend, key } = job.repository;
  const [damaged, files] = [new Set<string>(), new Set<string>()];
  for (const [id, listed] of suspects) {
    const content = await backend.load(packPath(id));
    const blobs = listed.blobs.size > 0 ? [...listed.blobs.values()] : ((content && readHeader(key, content)) ?? []);
    job.advance(content?.length ?? 1);
    if (!findFault(key, { id, blobs }, content)) continue;
    if (content) await saveGoodBlobs(job, blobs, content);
    damaged.add(id);
    for (const file of listed.files) files.add(file);
  }
  for (const file of files) await dropFromIndex(job, file, damaged);
  for (const id of damaged) await setAside(job, packPath(id));
}

/** Repairs these packs, and any index or snapshot file that is damaged. */
export async function repair(job: Job, packs: readonly string[]): Promise<void> {
  const found = await survey(job, packs);
  for (const id of found.damagedFiles.length > 0 ? await indexStrays(job, found) : []) {
    found.suspects.set(id, { blobs: new Map(), files: new Set() });
  }
  await repairPacks(job, found);
  for (const file of found.damagedFiles) await setAside(job, `index/${file}`);
  for (const id of await job.repository.backend.list('snapshots')) {
    const snapshot = await readSnapshot(job.repository, id).catch(asDamage);
    if (snapshot instanceof DamagedData) await setAside(job, `snapshots/${id}`);
    job.advance(1);
  }
}
