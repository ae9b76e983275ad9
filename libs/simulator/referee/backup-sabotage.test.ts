import type { DiskSpec } from '#libs/control';
import type { Cluster, Volume } from '#libs/domain';
import * as report from '../../control/agent/report';
import * as backup from '../../domain/entities/backup/backup';
import * as checkpoints from '../../domain/features/backups/checkpoints';
import * as follow from '../../domain/features/backups/follow';
import * as queue from '../../domain/features/backups/queue';
import * as retention from '../../domain/features/backups/retention';
import * as end from '../../domain/features/jobs/end';
import * as disks from '../../domain/features/volumes/disks';
import * as volumes from '../../domain/features/volumes/find';
import * as rules from '../../domain/values/retention';
import { feed, replace, type Rule, testWithoutEach } from './sabotage.testing';

const withoutBlocker = (code: string) =>
  replace(queue, 'blockerOf', (blockerOf) => (...args: unknown[]) => {
    const blocker = blockerOf(...args);
    return blocker?.code === code ? null : blocker;
  });

const RULES: Record<string, Rule> = {
  "a copy's own snapshot": {
    takeOut: () =>
      feed(backup, 'backupFact', (type, each, changes) => [
        type,
        type === 'backup.copied' ? { ...each, stored: { ...each.stored, snapshot: each.stored.original } } : each,
        changes,
      ]),
    complaint: /^backups: .* not in its store/,
  },
  'the wait for disks that are behind': {
    takeOut: () => {
      const putBack = [replace(disks, 'isBehind', () => () => false), replace(volumes, 'busyVolume', () => () => null)];
      return () => putBack.forEach((each) => each());
    },
    complaint: /^backups: .* differs from its disks/,
  },
  'the parent that goes with a checkpoint': {
    takeOut: () =>
      replace(checkpoints, 'lastBackupOf', (lastBackupOf) => (cluster: Cluster, volume: Volume, store: string) => {
        const last = lastBackupOf(cluster, volume, store);
        const first = cluster.backups.withVolume(volume.id).find((each) => each.store === store);
        return last && { ...last, stored: { ...last.stored, snapshot: first?.stored?.snapshot } };
      }),
    complaint: /^backups: .* differs from its disks/,
  },
  'the wait for the store': {
    takeOut: () => withoutBlocker('waiting-for-store'),
    complaint: /^backups: .* runs beside/,
    from: 2,
  },
  "a plan's bound": {
    takeOut: () => withoutBlocker('waiting-for-plan'),
    complaint: /^backups: a plan has/,
  },
  'the order of retention': {
    takeOut: () => feed(rules, 'keptBy', (backups, ...rest) => [backups.toReversed(), ...rest]),
    complaint: /^backups: retention took/,
  },
  'the pin': {
    takeOut: () => replace(retention, 'pinOf', () => () => null),
    complaint: /^backups: a backup is deleted while/,
    from: 3,
  },
  "the worker's word that a restore is whole": {
    takeOut: () =>
      feed(end, 'endJob', (cluster, job, told, ...rest) =>
        job.kind === 'restore'
          ? [cluster, { ...job, claim: { finished: true } }, { ...told, error: null }, ...rest]
          : [cluster, job, told, ...rest],
      ),
    complaint: /^backups: .* is restored, and differs/,
  },
  'the wait until a disk is filled': {
    takeOut: () =>
      feed(report, 'reportOf', (run, record, ...rest) => [
        run,
        { ...record, status: { ...record.status, filled: record.spec?.disks.map(({ id }: DiskSpec) => id) } },
        ...rest,
      ]),
    complaint: /^backups: .* is filled, and differs/,
  },
  "the end of a backup with its job's": {
    takeOut: () => replace(follow, 'afterWorkerJobs', () => () => []),
    complaint: /^promise 4: .* a backup of .* has not ended/,
  },
};

testWithoutEach(
  Object.fromEntries(Object.entries(RULES).map(([name, rule]) => [name, { faults: [], backups: true, ...rule }])),
);
