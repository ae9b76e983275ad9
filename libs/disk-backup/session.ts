import { backUp, saveFile } from './back-up';
import { CachedDisk } from './cached-disk';
import type { Job } from './job';
import { restore } from './restore';
import type { SnapshotList } from './snapshot-list';
import { type OpenSnapshot, openSnapshot, StoredFile } from './snapshot-reader';
import type { Session } from './types';
import { findBroken, findDamagedPacks } from './verify';

const READS_AHEAD = 4;

async function* readAll(file: StoredFile): AsyncGenerator<Buffer> {
  const reads: Promise<Buffer>[] = [];
  for (let blob = 0; blob < file.count || reads.length > 0;) {
    while (blob < file.count && reads.length < READS_AHEAD) {
      const read = file.read(blob++);
      // It is awaited in its turn, unless the caller has stopped by then.
      read.catch(() => undefined);
      reads.push(read);
    }
    for (const read of reads.splice(0, 1)) yield await read;
  }
}

export function sessionOf(job: Job, list: SnapshotList): Session {
  // A caller asks for one snapshot's files one after another, and a large disk's tree takes a while to read.
  let last: OpenSnapshot | undefined;
  const open = async (id: string): Promise<OpenSnapshot> =>
    (last = last?.id === id ? last : await openSnapshot(job, id));
  const openFile = async (id: string, name: string): Promise<StoredFile> => new StoredFile(job, await open(id), name);
  return {
    signal: job.signal,
    snapshots: async () => (await list.read(job.repository)).map(({ tree, ...info }) => info),
    files: async (id) => (await open(id)).files.map(({ name, bytes }) => ({ name, bytes })),
    async *readFile(id, name) {
      yield* readAll(await openFile(id, name));
    },
    backUp: (backup, watch) => backUp(job, backup, watch),
    saveFile: (file, watch) => saveFile(job, file, watch),
    restore: (id, disks, watch) => job.part(watch.signal, async (part) => restore(part, await open(id), disks, watch)),
    openDisk: async (id, name) => new CachedDisk(await openFile(id, name), job.signal),
    findDamagedPacks: (ids, watch) => job.part(watch.signal, (part) => findDamagedPacks(part, ids, watch)),
    findBroken: (ids, packs) => findBroken(job, ids, packs),
  };
}
