// A plan tests a backup by an instant restore of it, as a clone with no network. That goes when the job ends.
import { idOf } from '../../basics/entity';
import { isRefused } from '../../basics/refusal';
import { jobFact } from '../../entities/job/job';
import { LOCAL_POOL } from '../../values/stored-file';
import { byItsWorker } from './claim';
import { bootTestNameOf, usableBackup } from './find';
import { restoreInstance } from './restore';
import { type BackupContents, checkInstant } from './restore-target';

export const beginBootTest = byItsWorker<Readonly<{ contents: BackupContents }>>((job, command, cluster, context) => {
  if (job.work.instances.length > 0) return [];
  const project = job.project ?? '';
  const backup = usableBackup(cluster, { project, backup: job.work.backups?.[0] ?? '' });
  if (isRefused(backup)) return backup;
  const { request, disks } = command.contents;
  const cutOff = { nics: [], forwards: [], labels: {}, apart: null, snapshotSchedule: null };
  const isolated = request && { ...request, ...cutOff, ha: false, autostart: false, priority: 0 };
  const restoring = {
    ...{ project, backup, name: bootTestNameOf(job), instant: true },
    pool: checkInstant(cluster, disks) ? LOCAL_POOL : undefined,
    contents: { ...command.contents, request: isolated },
    disks: disks.map((disk) => ({ ...disk, keep: false })),
  };
  const restored = restoreInstance(cluster, restoring, context, true);
  if (!restored.ok) return restored;
  const work = { ...job.work, instances: restored.subjects.map(idOf) };
  return [...restored.facts, jobFact('job.progressed', job, { work })];
});
