// What users ask of backups, and what their guests write meanwhile.
import { type Command, DEFAULT_PROJECT, type Instance, isStored, LOCAL_STORE } from '#libs/domain';
import { SimulatedWorker } from '../backups/worker';
import type { SimulatedCluster } from '../cluster';
import type { World } from '../world/world';
import { INSTANCE_NAMES } from './instances';
import { POOLS } from './volumes';
import { weighted } from './workload';

const project = DEFAULT_PROJECT;

const FAR_STORE = 'far';
const STORES = [LOCAL_STORE, LOCAL_STORE, LOCAL_STORE, FAR_STORE];
const PLANS = ['p', 'q'];

function backUp({ random, log: { truth } }: World): Command {
  const asked = { type: 'CreateBackup', project, store: random.pick(STORES) } as const;
  const [instances, volumes] = [[...truth.instances.values()], [...truth.volumes.values()]];
  if (instances.length === 0 || random.chance(0.03)) return { ...asked, controlPlane: true };
  if (volumes.length > 0 && random.chance(0.2)) return { ...asked, volume: random.pick(volumes).id };
  return { ...asked, instance: random.pick(instances).id };
}

function usePlan({ random, log: { truth } }: World): Command {
  const name = random.pick(PLANS);
  if (truth.backupPlans.named(name, project).length > 0) {
    const plan = { project, plan: name };
    if (random.chance(0.1)) return { type: 'ChangeBackupPlan', ...plan, changes: { keep: { daily: 1 } } };
    return { type: random.chance(0.1) ? 'DeleteBackupPlan' : 'RunBackupPlan', ...plan };
  }
  const sequels = { copyTo: random.chance(0.4) ? FAR_STORE : null, bootTest: random.chance(0.3) };
  const bounds = { keep: { last: random.between(1, 2) }, parallel: random.between(1, 3) };
  return { type: 'CreateBackupPlan', project, request: { name, schedule: '* * * * *', ...sequels, ...bounds } };
}

function useBackup(world: World): Command {
  const backups = [...world.log.truth.backups.values()];
  if (backups.length === 0) return backUp(world);
  const type = world.random.pick(['DeleteBackup', 'DeleteBackup', 'VerifyBackup'] as const);
  return { type, project, backup: world.random.pick(backups).id };
}

/** One who wants a restore in place has to stop the instance first. */
function restore(world: World): Command {
  const { random, log } = world;
  const backups = [...log.truth.backups.values()].filter(isStored);
  if (backups.length === 0) return backUp(world);
  const isStopped = (id: string): boolean => log.truth.instances.get(id)?.state === 'stopped';
  const ofStopped = backups.filter(({ subject }) => isStopped(subject.id));
  const inPlace = random.chance(ofStopped.length > 0 ? 0.7 : 0.2);
  const { id, kind, store, stored, subject } = random.pick(inPlace && ofStopped.length > 0 ? ofStopped : backups);
  const contents = world.storeOf(store).snapshots.get(stored.snapshot)?.contents;
  if (!contents || kind === 'control-plane') return backUp(world);
  if (inPlace && kind === 'instance' && !isStopped(subject.id))
    return { type: 'StopInstance', project, instance: subject.id, force: true };
  const disk = random.chance(0.2) ? random.pick(contents.disks).name : undefined;
  const instant = kind === 'instance' && disk === undefined && random.chance(0.5);
  const pool = random.chance(0.2) ? random.pick(POOLS) : undefined;
  const place = inPlace ? { inPlace } : { name: random.pick([...INSTANCE_NAMES, 'g', 'h', 'i']), pool };
  return { type: 'RestoreBackup', project, backup: id, contents, disk, instant, ...place };
}

/** Much that is refused, or must be done with care, while disks are behind. */
function meddle(world: World): Command {
  const { random, log } = world;
  const volumes = [...log.truth.volumes.values()].filter(({ behind }) => behind);
  if (volumes.length === 0) return restore(world);
  const { id: volume, instance, trash, behind } = random.pick(volumes);
  const name = random.pick(INSTANCE_NAMES);
  if (random.chance(0.2)) return { type: 'DeleteBackup', project, backup: behind?.backup ?? '' };
  if (trash !== null) return { type: 'RestoreFromTrash', project, entry: trash, name };
  const about = { project, instance: instance ?? '' };
  return random.pick<Command>([
    { type: random.pick(['DestroyInstance', 'DestroyInstance', 'StopInstance', 'RestartInstance'] as const), ...about },
    { type: random.pick(['MigrateInstance', 'SuspendInstance', 'CreateBackup'] as const), ...about },
    { type: 'CloneInstance', ...about, name },
    { type: 'MoveVolume', project, volume, pool: random.pick(POOLS) },
  ]);
}

function useStore({ random }: World): Command {
  const [store, to] = random.chance(0.8) ? [LOCAL_STORE, FAR_STORE] : [FAR_STORE, LOCAL_STORE];
  const works = [{ kind: 'scan' }, { kind: 'prune' }, { kind: 'check', readData: true }, { kind: 'copy', to }] as const;
  return { type: 'WorkOnStore', store, work: random.pick(works) };
}

function cancel(world: World): Command {
  const { claimed } = world.log.truth.jobs;
  return claimed.length > 0 ? { type: 'CancelJob', project, job: world.random.pick(claimed).id } : backUp(world);
}

const WEIGHTED_CHOICES = weighted(
  [backUp, 6],
  [usePlan, 4],
  [useBackup, 3],
  [restore, 6],
  [meddle, 4],
  [useStore, 3],
  [cancel, 2],
);

/** Each guest that executes writes a block to each of its disks. */
function write(world: World, block: number): void {
  for (const guest of world.guests.filter(({ executes }) => executes)) {
    const { run, machine } = guest;
    for (const data of run.spec.disks.flatMap((disk) => machine.disks.dataOf(disk) ?? []))
      data.write(world.random.between(0, data.blocks.length - 1), block);
    // That may have been the last block to fill.
    if (run.spec.disks.some(({ behind }) => behind)) machine.onChange(guest);
  }
}

function damage(world: World): void {
  const name = world.random.pick(STORES);
  const blocks = [...world.storeOf(name).packs.keys()];
  if (blocks.length === 0) return;
  world.storeOf(name).damage(world.random.pick(blocks));
  world.tell({ kind: 'fault', what: `a pack in ${name} is damaged` });
}

export function scheduleBackupWork({ world, operator }: SimulatedCluster, forMs: number): void {
  const { random, clock } = world;
  for (let n = random.between(1, 2); n > 0; n--)
    world.run(`backup-worker-${n}`, (self) => new SimulatedWorker(world, self));
  // With the shorter, a job's deadline passes before another worker can take over.
  operator.send({ type: 'Configure', settings: { storageTimeoutMs: random.pick([10_000, 40_000, 40_000]) } });
  for (const name of [LOCAL_STORE, FAR_STORE])
    operator.send({ type: 'CreateStore', request: { name, url: `/${name}` }, newKey: 'fake-key' });
  const longestGapMs = random.pick([3000, 6000]);
  for (let at = 2000; at < forMs; at += random.duration(150, longestGapMs))
    clock.after(at, () => operator.send(random.pick(WEIGHTED_CHOICES)(world)));
  for (let at = 1; at < forMs; at += random.between(200, 4000)) clock.after(at, () => write(world, at));
  for (let left = random.pick([0, 0, 1, 3]); left > 0; left--)
    clock.after(random.between(0, forMs), () => damage(world));
}

/** An instant restore goes on only while its guest runs, and cannot end if its backup is damaged. */
function remedyFor(world: World, { id, state, goal }: Instance): Command | undefined {
  const { volumes, backups } = world.log.truth;
  const backup = backups.get(volumes.of(id).find(({ behind }) => behind)?.behind?.backup ?? '');
  if (!backup || goal === 'destroyed') return undefined;
  if (backup.state === 'damaged' || state === 'pending' || state === 'broken')
    return { type: 'DestroyInstance', project, instance: id };
  return state === 'stopped' || state === 'held' ? { type: 'StartInstance', project, instance: id } : undefined;
}

/** What an operator does about the jobs that wait for one. Says so, if there was anything to do. */
export function attendToBackups({ world, operator }: SimulatedCluster): string | undefined {
  const { backupPlans, instances } = world.log.truth;
  const commands = [
    ...[...backupPlans.values()]
      .filter(({ paused }) => !paused)
      .map(({ id }): Command => ({ type: 'ChangeBackupPlan', project, plan: id, changes: { paused: true } })),
    ...[...instances.values()].flatMap((instance) => remedyFor(world, instance) ?? []),
  ];
  for (const command of commands) operator.send(command);
  return commands[0] && `it still takes ${commands[0].type}`;
}
