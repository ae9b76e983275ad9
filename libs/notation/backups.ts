import type { BackupPlanView, BackupView, KeepRules, StoreView } from '#libs/contract';
import { type Condition, type Tone, toned } from './conditions';
import { aside, bytes, keyValues, mebibytes, moment } from './phrases';
import { expected } from './readings';

const BACKUP_TONES: Readonly<Record<BackupView['state'], Tone>> = {
  queued: 'busy',
  running: 'busy',
  done: 'good',
  failed: 'bad',
  damaged: 'bad',
  deleting: 'faint',
};

/** The domain's own list takes too long to load. The compiler keeps this one whole. */
export const BACKUP_STATES = Object.keys(BACKUP_TONES) as readonly BackupView['state'][];

export const backupCondition = ({ state }: Pick<BackupView, 'state'>): Condition => toned(BACKUP_TONES[state], state);

/** The name of what it is of. */
export const backedUpOf = ({ instance, volume }: BackupView): string => instance ?? volume ?? 'the control plane';

export const bytesOrNull = (amount: number | null): string | null => (amount === null ? null : bytes(amount));

/** Such as `crash (it has no guest agent)`. */
export const consistencyOf = ({ consistency, whyNotQuiesced }: BackupView): string | null =>
  consistency && consistency + aside(whyNotQuiesced ?? '');

/** Such as `root, 10 GiB`. */
export const backedUpDisksOf = ({ disks }: BackupView): string[] =>
  disks.map(({ name, sizeMiB }) => `${name}, ${mebibytes(sizeMiB)}`);

export const bootTestOf = ({ bootTest }: BackupView): Condition | null =>
  bootTest &&
  (bootTest.error === null
    ? toned('good', `passed at ${moment(bootTest.at)}`)
    : toned('bad', `failed: ${bootTest.error}`));

export function storeCondition({ damaged, faults = {} }: StoreView): Condition {
  const [failed] = Object.keys(faults);
  if (damaged) return toned('bad', 'damaged');
  return failed === undefined ? toned('good', 'ok') : toned('bad', `${failed} failed`);
}

export const bandwidthOf = ({ maxMiBPerSecond }: StoreView): string | null =>
  maxMiBPerSecond === null ? null : `${maxMiBPerSecond} MiB/s`;

/** Such as `0 2 * * * (Europe/Paris)`. */
export const scheduleOf = ({ schedule, zone }: Pick<BackupPlanView, 'schedule' | 'zone'>): string =>
  schedule + aside(zone);

export function planCondition({ paused, underWay }: BackupPlanView): Condition {
  if (underWay > 0) return toned('busy', 'running');
  return paused ? toned('faint', 'paused') : toned('good', 'scheduled');
}

/** Such as `the group web, with backup=yes`. */
export function planScopeOf({ labels, group, allProjects }: BackupPlanView): string {
  const selector = keyValues(labels);
  if (group !== null) return `the group ${group}${selector && `, with ${selector}`}`;
  if (selector) return `instances with ${selector}${allProjects ? ', in every project' : ''}`;
  return allProjects ? 'every project' : 'the whole project';
}

const KEEP_RULES: readonly (keyof KeepRules)[] = ['last', 'hourly', 'daily', 'weekly', 'monthly', 'yearly'];

/** Such as `daily=7,weekly=4`, which `parseKeep` reads. */
export const keepOf = (keep: KeepRules): string =>
  KEEP_RULES.flatMap((rule) => (keep[rule] ? `${rule}=${keep[rule]}` : [])).join(',');

export function parseKeep(text: string): KeepRules {
  const keep: Partial<Record<keyof KeepRules, number>> = {};
  for (const part of text.toLowerCase().split(',')) {
    const [, name, count] = /^\s*(\w+)\s*=\s*(\d{1,9})\s*$/.exec(part) ?? [];
    const rule = KEEP_RULES.find((each) => each === name);
    if (!rule) return expected(`counts such as daily=7,weekly=4, for any of ${KEEP_RULES.join(', ')}`);
    if (rule in keep) return expected(`one count for ${rule}`);
    keep[rule] = Number(count);
  }
  return keep;
}
