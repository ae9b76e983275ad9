import type { BackupPlanView, BackupView, StoreView } from '#libs/contract';
import {
  age,
  aside,
  backedUpDisksOf,
  backedUpOf,
  backupCondition,
  bandwidthOf,
  bootTestOf,
  bytes,
  bytesOrNull,
  consistencyOf,
  keepOf,
  moment,
  planCondition,
  planScopeOf,
  scheduleOf,
  storeCondition,
  toned,
} from '#libs/notation';
import { type Line, sheet, table } from '../core/output';

export const counted = (amount: number, noun: string): string => `${amount} ${noun}${amount === 1 ? '' : 's'}`;

export const oldestFirst = (a: BackupView, b: BackupView): number => Date.parse(a.at) - Date.parse(b.at);

/** Ages count up to `now`. */
export const backupTableAt = (now: number): ((items: readonly BackupView[]) => Line[]) =>
  table<BackupView>({
    ID: ({ id }) => id,
    OF: (backup) => backedUpOf(backup) + aside(backup.kind === 'volume' ? 'volume' : ''),
    STATE: backupCondition,
    TAKEN: ({ at }) => at.replace(/\.\d+Z$/, 'Z'),
    AGE: ({ at }) => age(at, now),
    STORE: ({ store }) => store,
    PLAN: ({ plan }) => plan,
    CONSISTENCY: ({ consistency }) => consistency,
    SIZE: ({ sizeBytes }) => bytesOrNull(sizeBytes),
    ADDED: ({ storedBytes }) => bytesOrNull(storedBytes),
    VERIFIED: ({ verifiedAt }) => verifiedAt && `${age(verifiedAt, now)} ago`,
    REASON: ({ reason }) => reason,
  });

export const backupSheet = (backup: BackupView): Line[] =>
  sheet({
    Of: backup.kind === 'control-plane' ? backedUpOf(backup) : `${backup.kind} ${backedUpOf(backup)}`,
    State: backupCondition(backup),
    Reason: backup.reason,
    [backup.snapshot === null ? 'Asked for' : 'Taken']: moment(backup.at),
    Consistency: consistencyOf(backup),
    Disks: { lines: backedUpDisksOf(backup) },
    Size: bytesOrNull(backup.sizeBytes),
    Read: bytesOrNull(backup.readBytes),
    'Added to its store': bytesOrNull(backup.storedBytes),
    Verified: backup.snapshot && (backup.verifiedAt ? moment(backup.verifiedAt) : 'never'),
    'Boot test': bootTestOf(backup),
    Store: backup.store,
    'restic snapshot': backup.snapshot,
    Plan: backup.plan,
    Job: backup.job,
    Project: backup.project,
    Id: backup.id,
  });

const trafficOf = ({ readBytes, storedBytes }: BackupView): string =>
  readBytes === null || storedBytes === null ? '' : `${bytes(readBytes)} read, ${bytes(storedBytes)} added`;

/** Such as `the backup ID of web-1 to local is done (10 MiB read, 2 MiB added)`. */
export const backupStatusLine = (backup: BackupView): Line => [
  `the backup ${backup.id} of ${backedUpOf(backup)} to ${backup.store} ${backup.state === 'failed' ? 'has' : 'is'} `,
  backupCondition(backup),
  aside(trafficOf(backup)),
  backup.reason ? `: ${backup.reason}` : '',
];

export const storeTableAt = (now: number): ((items: readonly StoreView[]) => Line[]) =>
  table<StoreView>({
    NAME: ({ name }) => name,
    STATE: storeCondition,
    BACKUPS: ({ backups }) => backups,
    KEY: ({ keyFetched, url }) => url && (keyFetched ? 'fetched' : toned('busy', 'never fetched')),
    VERIFIED: ({ verifiedAt }) => verifiedAt && `${age(verifiedAt, now)} ago`,
    LIMIT: bandwidthOf,
    URL: ({ url }) => url,
  });

/** Only an admin is told where it is, and what puts it at risk. */
export function storeSheet(store: StoreView): Line[] {
  const { controlPlaneSchedule: schedule, zone, warnings = [] } = store;
  return sheet({
    Name: store.name,
    State: storeCondition(store),
    URL: store.url,
    Endpoint: store.endpoint,
    Region: store.region,
    Backups: store.backups,
    'Bandwidth limit': bandwidthOf(store),
    'Control plane':
      schedule === null ? 'not backed up by a schedule' : `backed up at ${scheduleOf({ schedule, zone })}`,
    Verified: store.verifiedAt ? moment(store.verifiedAt) : 'never',
    Created: moment(store.createdAt),
    Id: store.id,
    Warnings: { lines: warnings },
  });
}

export const planTable = table<BackupPlanView>({
  NAME: ({ name }) => name,
  STATE: planCondition,
  SCHEDULE: scheduleOf,
  NEXT: ({ nextRunAt }) => nextRunAt?.replace(/:\d\d\.\d+Z$/, 'Z'),
  STORE: ({ store }) => store,
  COPY: ({ copyTo }) => copyTo,
  KEEP: ({ keep }) => keepOf(keep),
  COVERS: (plan) => `${plan.covers}${aside(planScopeOf(plan))}`,
});

export const planSheet = (plan: BackupPlanView): Line[] =>
  sheet({
    Name: plan.name,
    State: [planCondition(plan), aside(plan.underWay > 0 ? `${counted(plan.underWay, 'backup')} under way` : '')],
    Covers: planScopeOf(plan) + aside(`${plan.covers || 'nothing'} now`),
    Schedule: scheduleOf(plan),
    'Next run': plan.nextRunAt,
    'Last run': plan.lastRunAt ? moment(plan.lastRunAt) : 'never',
    Store: plan.store,
    'Copy to': plan.copyTo,
    Keep: keepOf(plan.keep),
    'At once': plan.parallel,
    'Boot test': plan.bootTest ? 'yes' : 'no',
    Project: plan.project,
    Created: moment(plan.createdAt),
    Id: plan.id,
  });
