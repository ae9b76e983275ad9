import type { Labels } from '#libs/domain';
import { AsOf, PageAsOf } from '../history/shapes';
import { Accepts, Has, Needs } from '../shapes/field';
import * as is from '../shapes/rules';

const periods = is.integer(0, 1000);
const schedule = is.text(128);
const SCHEDULE_HELP = "Five fields as in cron, such as '0 2 * * *' for 02:00 every day";

/** Each keeps the newest backup of that many periods that have one. */
export class KeepRules {
  @Accepts(periods, 'How many of the newest') readonly last?: number;
  @Accepts(periods, 'For how many hours') readonly hourly?: number;
  @Accepts(periods, 'For how many days') readonly daily?: number;
  @Accepts(periods, 'For how many weeks, which begin on Monday') readonly weekly?: number;
  @Accepts(periods, 'For how many months') readonly monthly?: number;
  @Accepts(periods, 'For how many years') readonly yearly?: number;
}

class PlanOptionsRequest {
  @Accepts(is.labels, 'Cover the instances that have all these labels') readonly labels?: Labels;
  @Accepts(
    is.orNull(is.ref),
    'Cover the members of this group. With no group and no labels, it covers the whole project',
  )
  readonly group?: string | null;
  @Accepts(is.flag, 'For admins: cover every project') readonly allProjects?: boolean;
  @Accepts(is.ref, '`local` by default, or else the one store that there is') readonly store?: string;
  @Accepts(is.text(64), 'The time zone of its schedule and its retention; UTC by default') readonly zone?: string;
  @Accepts(is.shaped(KeepRules), 'Which to keep; 7 daily, 4 weekly and 6 monthly by default') readonly keep?: KeepRules;
  @Accepts(is.orNull(is.ref), 'A second store, which gets a copy of each') readonly copyTo?: string | null;
  @Accepts(is.integer(1, 64), 'How many are made at once; 4 by default') readonly parallel?: number;
  @Accepts(is.flag, 'Boot each new backup with no network, and see that its guest agent answers')
  readonly bootTest?: boolean;
  @Accepts(is.flag, 'Do not run by the schedule') readonly paused?: boolean;
}

export class ChangeBackupPlanRequest extends PlanOptionsRequest {
  @Accepts(schedule, SCHEDULE_HELP) readonly schedule?: string;
}

export class CreateBackupPlanRequest extends PlanOptionsRequest {
  @Needs(is.name, 'Unique in the project, without regard to case') readonly name!: string;
  @Needs(schedule, SCHEDULE_HELP) readonly schedule!: string;
}

export class BackupPlanView extends AsOf {
  @Has(is.anyText, 'Random, and never used again') readonly id!: string;
  @Has(is.anyText, 'Its name') readonly name!: string;
  @Has(is.anyText, 'Its project') readonly project!: string;
  @Has(is.labels, 'What an instance must have to be covered') readonly labels!: Labels;
  @Has(is.orNull(is.anyText), 'The group that it must be in') readonly group!: string | null;
  @Has(is.flag, 'It covers every project') readonly allProjects!: boolean;
  @Has(is.anyText, 'Its store') readonly store!: string;
  @Has(is.anyText, 'When it runs') readonly schedule!: string;
  @Has(is.anyText, 'Its time zone') readonly zone!: string;
  @Has(is.shaped(KeepRules), 'Which backups it keeps') readonly keep!: KeepRules;
  @Has(is.orNull(is.anyText), 'The store that gets copies') readonly copyTo!: string | null;
  @Has(is.count, 'How many are made at once') readonly parallel!: number;
  @Has(is.flag, 'It boots each new backup') readonly bootTest!: boolean;
  @Has(is.flag, 'It does not run by its schedule') readonly paused!: boolean;
  @Has(is.count, 'How many instances and volumes it covers now') readonly covers!: number;
  @Has(is.count, 'How many of its backups are queued or running') readonly underWay!: number;
  @Has(is.orNull(is.time), 'When it last ran') readonly lastRunAt!: string | null;
  @Has(is.orNull(is.time), 'When it next runs') readonly nextRunAt!: string | null;
  @Has(is.time, 'When it was made') readonly createdAt!: string;
}

export class BackupPlanList extends PageAsOf {
  @Has(is.listOf(is.shaped(BackupPlanView)), 'The plans') readonly items!: readonly BackupPlanView[];
}
