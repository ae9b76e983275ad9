import { BACKUP_KINDS, BACKUP_STATES, type Cluster, isGood, uncoveredIn } from '#libs/domain';
import type { Metrics, Sample } from '#libs/metrics';
import { backupStateOf } from '../backups/views';

function countsOf(cluster: Cluster): Sample[] {
  const states = [...cluster.backups.values()].map((backup) => backupStateOf(cluster, backup));
  return BACKUP_STATES.map((state) => [{ state }, states.filter((each) => each === state).length]);
}

/** By kind, or the control plane's nightly backup would hide that no guest has had one. */
const newestOf = ({ stores, backups }: Cluster): Sample[] =>
  [...stores.values()].flatMap(({ name: store }) => {
    const good = backups.inStore(store, 'done').filter(isGood);
    return BACKUP_KINDS.map((kind): Sample => {
      const atMs = good.reduce((newest, each) => (each.kind === kind ? Math.max(newest, each.stored.at) : newest), 0);
      return [{ store, kind }, atMs / 1000];
    });
  });

export function watchBackups(metrics: Metrics, cluster: Cluster): void {
  metrics.gauge('drover_backups', 'Backups', () => countsOf(cluster), ['state']);
  metrics.gauge(
    'drover_backup_newest_timestamp_seconds',
    'The instant of the newest good backup, or 0',
    () => newestOf(cluster),
    ['store', 'kind'],
  );
  metrics.gauge(
    'drover_backup_uncovered_instances',
    'Instances that no backup plan covers',
    () => uncoveredIn(cluster, () => true).length,
  );
}
