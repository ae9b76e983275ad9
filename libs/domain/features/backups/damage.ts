// Damage is repaired as soon as the store is free. Until then no backup counts on data in a damaged pack.
import type { ClusterFact } from '../../cluster';
import { backupFact } from '../../entities/backup/backup';
import { storeFact } from '../../entities/store/store';
import { jobsCreated } from '../jobs/begin';
import { byItsWorker } from './claim';
import { storeJob, unlessWaiting } from './new-jobs';
import { inStore } from './record';

/** Ids of packs, then of backups. A `sound` one was damaged, and lacks nothing now. */
type Damage = Readonly<Record<'damagedPacks' | 'repairedPacks' | 'broken' | 'sound', readonly string[]>>;

/** Any more are found by the next check. */
const MAX_PACKS = 2000;

export const recordDamage = byItsWorker<Partial<Damage>>((job, damage, cluster, { newId }) => {
  const { damagedPacks = [], repairedPacks = [], broken = [], sound = [] } = damage;
  const [store] = cluster.stores.named(job.work.stores?.[0] ?? '');
  if (!store) return [];
  const added = damagedPacks.filter((pack) => !store.damagedPacks.includes(pack));
  const left = store.damagedPacks.filter((pack) => !repairedPacks.includes(pack));
  const packs = [...left, ...added].slice(0, MAX_PACKS);
  const hit = inStore(cluster, store.name, broken).filter(({ state }) => state === 'done');
  const facts: ClusterFact[] = [
    ...hit.map((backup) => backupFact('backup.damaged', backup, { state: 'damaged', verifiedAt: null })),
    ...inStore(cluster, store.name, sound)
      .filter(({ id, state }) => state === 'damaged' && !broken.includes(id))
      .map((backup) => backupFact('backup.mended', backup, { state: 'done' })),
  ];
  // With no pack to blame, it may be the index that is damaged, which a repair rebuilds.
  if (added.length > 0 || (hit.length > 0 && job.kind !== 'repair')) {
    const repairs = unlessWaiting(cluster, storeJob(newId(), 'repair', store));
    const damaged = storeFact('store.damaged', store, { damagedPacks: packs, verifiedAt: null });
    return [damaged, ...facts, ...jobsCreated(cluster, repairs)];
  }
  const isRepaired = left.length < store.damagedPacks.length;
  return isRepaired ? [storeFact('store.repaired', store, { damagedPacks: packs }), ...facts] : facts;
});
