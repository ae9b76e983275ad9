// What `status` and `instance show` say of backups.
import type { BackupView, ClusterView, InstanceView } from '#libs/contract';
import { aside, backupCondition, moment, toned } from '#libs/notation';
import { align, type Line } from '../core/output';
import { oldestFirst } from './views';

const MOST_NAMED = 10;

/** A gateway of 0.1.0 says nothing of backups. */
type Status = Pick<ClusterView, 'attention'> & Partial<Pick<ClusterView, 'backups'>>;

/** `shown` is the project whose names need no qualifying. A warning that needs attention is told there alone. */
export function backupRisks({ backups, attention }: Status, shown: string): Line[] {
  const { uncovered = [], uncoveredCount = 0, warnings = [] } = backups ?? {};
  const names = uncovered
    .slice(0, MOST_NAMED)
    .map(({ name, project }) => name + aside(project === shown ? '' : `in ${project}`));
  const more = uncoveredCount > names.length ? ` and ${uncoveredCount - names.length} more` : '';
  const isTold = (store: string, warning: string): boolean =>
    attention.some(({ kind, name, detail }) => kind === 'store' && name === store && detail.includes(warning));
  const rows = warnings
    .filter(({ store, detail }) => !isTold(store, detail))
    .map(({ store, detail }) => [`  store ${store}`, detail]);
  const gap = `  No backup plan covers ${names.join(', ')}${more}. \`drover backup-plan create\` makes one.`;
  const lines = [...(uncoveredCount > 0 ? [gap] : []), ...align(rows)];
  return lines.length > 0 ? [toned('busy', 'Backups:'), ...lines, ''] : [];
}

/** The newest good one, and whatever has become of a later one. */
export function newestBackupOf({ driver }: InstanceView, backups: readonly BackupView[]): Line | undefined {
  if (driver === 'sim') return undefined;
  const listed = backups.filter(({ state }) => state !== 'deleting').toSorted(oldestFirst);
  const [good, last] = [listed.findLast(({ state }) => state === 'done'), listed.at(-1)];
  const newest = good ? `${good.id} in ${good.store}, of ${moment(good.at)}` : 'none';
  if (!last || last === good) return newest;
  return [`${newest}; ${last.id} ${last.state === 'failed' ? 'has' : 'is'} `, backupCondition(last)];
}
