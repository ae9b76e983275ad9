import type { DiskExport } from '#libs/control';
import type { DiskToBackUp, Session } from '#libs/disk-backup';
import {
  diskNameOf,
  lastBackupOf,
  makeStorable,
  MAX_DISK_MIB,
  originOf,
  requestOf,
  type Stored,
  type StoredBackup,
  type Volume,
  volumesOfJob,
} from '#libs/domain';
import { Failure, unpack } from '#libs/runtime';
import { targetIn, withExport } from '../host-export';
import { diskFileOf, encodeManifest, labelOf, type Manifest, MANIFEST_FILE, unpackState } from '../manifest';
import type { Task } from '../task';
import { save } from './save';

/** `last` is its newest backup in this store, if that has a checkpoint to count from. */
type Source = Readonly<{ volume: Volume; name: string; last: StoredBackup | undefined }>;

function sourcesOf({ cluster, job, store }: Task): Source[] {
  return volumesOfJob(cluster, job).map((volume) => {
    const last = lastBackupOf(cluster, volume, store);
    return { volume, name: diskNameOf(volume), last: last?.stored.checkpoint ? last : undefined };
  });
}

function manifestOf({ cluster, job, backup }: Task, sources: readonly Source[], why: string | null): Manifest {
  const { kind, project, subject, plan } = backup;
  const owner = cluster.instances.get(job.work.instances[0] ?? '');
  const instance = kind === 'instance' ? owner : undefined;
  const whyNotQuiesced = owner?.memory ? 'it was suspended' : why && makeStorable(why.slice(0, 300));
  return {
    ...{ kind: instance ? 'instance' : 'volume', project: project ?? '', subject, plan },
    ...{ consistency: whyNotQuiesced === null ? 'quiesced' : 'crash', whyNotQuiesced },
    disks: sources.map(({ name, volume: { sizeMiB, pool, keep } }) => ({ name, sizeMiB: sizeMiB ?? 0, pool, keep })),
    request: instance ? requestOf(instance) : null,
    origin: instance ? originOf(instance) : null,
    defaultCpu: instance?.defaultCpu ?? null,
  };
}

function changesOf({ disks }: DiskExport, { name, last }: Source): DiskToBackUp['changes'] {
  const changes = last && disks.find((disk) => disk.name === name)?.changes;
  if (!changes) return null;
  return 'blocks' in changes ? { blocks: unpack(changes.blocks, MAX_DISK_MIB / 8) } : changes;
}

async function write(task: Task, session: Session, sources: readonly Source[]): Promise<Stored> {
  const since = Object.fromEntries(
    sources.flatMap(({ name, last }) => (last?.stored.checkpoint ? [[name, last.stored.checkpoint]] : [])),
  );
  return withExport(task, { since }, async (exported, signal) => {
    const { instant } = exported;
    if (!instant) throw new Failure('Its host did not say which instant it exports.');
    const at = task.now;
    const manifest = manifestOf(task, sources, instant.whyNotQuiesced);
    const files = { ...unpackState(instant.files), [MANIFEST_FILE]: encodeManifest(manifest) };
    const disks = sources.map((source) => ({
      file: diskFileOf(source.name),
      source: targetIn(exported, source.name),
      parent: source.last?.stored.snapshot ?? null,
      changes: changesOf(exported, source),
    }));
    const label = labelOf(task.backup, at);
    const saved = await session.backUp({ label, files, disks }, task.step('reading its disks', signal));
    const { consistency, whyNotQuiesced } = manifest;
    return {
      ...{ ...saved, original: saved.snapshot, at, consistency, whyNotQuiesced, checkpoint: instant.checkpoint },
      disks: sources.map(({ name, volume }) => ({ name, sizeMiB: volume.sizeMiB ?? 0, volume: volume.id })),
    };
  });
}

export const backUp = (task: Task): Promise<void> => save(task, (session) => write(task, session, sourcesOf(task)));
