import { type Command, DEFAULT_PROJECT, LOCAL_POOL, SHARED_POOL } from '#libs/domain';
import { World } from '../world/world';

const project = DEFAULT_PROJECT;

export const POOLS = [LOCAL_POOL, SHARED_POOL] as const;

/** The simulator's hosts stand for real ones, so their guests have real disks. */
export const FROM_IMAGE = { driver: 'qemu', image: 'tiny' } as const;

export const STORE_IMAGE: Command = {
  type: 'StoreImage',
  project,
  name: FROM_IMAGE.image,
  content: { digest: `sha256:${'0'.repeat(64)}`, sizeBytes: 1, virtualMiB: 64, format: 'qcow2' },
  replace: 'if-same',
};

const VOLUME_NAMES = ['x', 'y'];

export function useVolume({ random, log: { truth }, machines }: World, instances: readonly string[]): Command {
  const own = [...truth.volumes.values()].filter(
    ({ trash, instance }) => trash === null && !truth.instances.get(instance ?? '')?.member,
  );
  const name = random.pick(VOLUME_NAMES);
  if (own.length === 0 || (truth.volumes.named(name, project).length === 0 && random.chance(0.7)))
    return { type: 'CreateVolumes', project, request: { name, sizeMiB: 8, pool: random.pick(POOLS) } };
  const {
    id: volume,
    instance,
    keep,
    sizeMiB,
  } = (random.chance(0.6) && truth.volumes.named(name, project)[0]) || random.pick(own);
  if (instance === null && random.chance(0.6))
    return { type: 'AttachVolume', project, volume, instance: random.pick(instances) };
  return random.pick<Command>([
    { type: 'MoveVolume', project, volume, pool: random.pick(POOLS) },
    { type: 'MoveVolume', project, volume, pool: random.pick(POOLS) },
    { type: 'MoveVolume', project, volume, host: random.pick(machines).name },
    { type: 'ChangeVolume', project, volume, changes: { sizeMiB: (sizeMiB ?? 0) + 1 } },
    { type: 'CopyVolume', project, volume, name },
    { type: keep && instance !== null ? 'DetachVolume' : 'DestroyVolume', project, volume },
  ]);
}

export function importMachine({ random }: World, instances: readonly string[]): Command {
  const volume = random.chance(0.3);
  const files = ['system', 'data'].slice(0, volume ? 1 : 2).map((name) => ({ name, sizeBytes: 1 }));
  const wishes = {
    name: random.pick(volume ? VOLUME_NAMES : instances),
    pool: random.pick(POOLS),
    memoryMiB: 256,
    volume,
  };
  return { type: 'BeginImport', project, files, fingerprint: random.pick(['old', 'new']), wishes };
}

export function useTrashOrJob({ random, log: { truth } }: World, instances: readonly string[]): Command {
  const [job] = truth.jobs.running;
  const entries = [...truth.trash.values()];
  if (job) return { type: 'CancelJob', project, job: job.id };
  if (entries.length === 0)
    return { type: 'CloneInstance', project, instance: random.pick(instances), name: random.pick(instances) };
  const { id: entry, kind } = random.pick(entries);
  const name = random.pick(kind === 'volume' ? VOLUME_NAMES : instances);
  return random.chance(0.7)
    ? { type: 'RestoreFromTrash', project, entry, name }
    : { type: 'PurgeFromTrash', project, entry };
}
