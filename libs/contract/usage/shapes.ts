import { OmitType } from '@nestjs/swagger';
import { USAGE_GROUPINGS, type UsageGrouping } from '#libs/domain';
import { LARGEST_PAGE } from '../limits';
import { readSpan, SPAN_FORMS } from '../time/parse';
import { MAX_SERIES_ITEMS, MAX_USAGE_STEPS, USAGE_FORMATS, type UsageFormat } from './limits';
import { Zone, ZONE_FORMS } from '../time/zone';
import { Page } from '../shapes/common';
import { Accepts, Has, MayHave, type Rule } from '../shapes/field';
import * as is from '../shapes/rules';

const span: Rule = {
  ...is.text(32),
  expected: SPAN_FORMS,
  test: (value) => typeof value === 'string' && value.length <= 32 && Boolean(readSpan(value)?.ms),
};

const zone: Rule = {
  ...is.text(64),
  expected: ZONE_FORMS,
  test: (value) => typeof value === 'string' && value.length <= 64 && Zone.read(value) !== undefined,
};

const seconds: Rule = { ...is.number(0, Infinity), schema: { type: 'number', minimum: 0 } };

class PeriodQuery {
  @Accepts(is.typedTime, 'Where the period starts; by default with the month in which it ends') readonly from?: string;
  @Accepts(is.typedTime, 'Where it ends, which is not part of it; now by default') readonly to?: string;
  @Accepts(
    zone,
    'Whose months and days count, and the zone of a time that names none; by default that of `to` or `from`',
  )
  readonly zone?: string;
  @Accepts(is.ref, 'Only this project, which by its id may be a deleted one; all by default') readonly project?: string;
}

export class UsageQuery extends PeriodQuery {
  @Accepts(is.oneOf(USAGE_GROUPINGS), 'What an item is; `project` by default') readonly by?: UsageGrouping;
  @Accepts(is.oneOf(USAGE_FORMATS), '`json` by default. `focus` is FOCUS 1.2 in CSV, and always by instance')
  readonly format?: UsageFormat;
  @Accepts(is.integer(1, LARGEST_PAGE), 'How many items at most, in JSON; all by default') readonly limit?: number;
  @Accepts(is.count, 'The `next` of the page before, in JSON') readonly after?: number;
}

export class UsageSeriesQuery extends PeriodQuery {
  @Accepts(is.oneOf(['project', 'user']), 'What an item is; `project` by default') readonly by?: 'project' | 'user';
  @Accepts(
    span,
    `Such as 1h or 1d, giving at most ${MAX_USAGE_STEPS} steps; by default a round one that gives at most 62`,
  )
  readonly step?: string;
  @Accepts(
    is.integer(1, MAX_SERIES_ITEMS),
    `How many items at most, from the costliest down; ${MAX_SERIES_ITEMS} by default`,
  )
  readonly limit?: number;
  @Accepts(is.count, 'The `next` of the page before') readonly after?: number;
}

export class UsageAmounts {
  @Has(seconds, 'Exact, to the millisecond') readonly coreSeconds!: number;
  @Has(seconds, 'Exact, to the millisecond') readonly memoryMiBSeconds!: number;
  @Has(seconds, 'How long instances were orphaned, which counts nowhere else') readonly orphanedSeconds!: number;
  @Has(is.anyText, 'A decimal, rounded to 9 places') readonly cost!: string;
}

export class UsageItem extends UsageAmounts {
  @Has(is.anyText, "An instance's id, else a name") readonly key!: string;
  @Has(is.anyText, 'Its id, which tells it from a deleted one of the same name') readonly id!: string;
  @MayHave(is.anyText, "An instance's name") readonly name?: string;
  @MayHave(is.anyText, "An instance's project") readonly project?: string;
  @MayHave(is.anyText, "An instance's user") readonly user?: string;
  @MayHave(is.anyText, "The id of an instance's project") readonly projectId?: string;
  @MayHave(is.anyText, "The id of an instance's user") readonly userId?: string;
}

const items = is.listOf(is.shaped(UsageItem));

export class UsageView extends Page {
  @Has(is.time, 'Where the period starts') readonly from!: string;
  @Has(is.time, 'Where it ends') readonly to!: string;
  @Has(is.anyText, 'Whose months and days count') readonly zone!: string;
  @Has(is.flag, 'Whether the figures can no longer change') readonly final!: boolean;
  @Has(is.anyText, 'Of every cost') readonly currency!: string;
  @Has(is.shaped(UsageAmounts), 'Of all items, on every page') readonly total!: UsageAmounts;
  @Has(items, 'Those that used anything, in the order in which they began to') readonly items!: readonly UsageItem[];
}

export class UsageStep {
  @Has(is.time, 'Where the step starts') readonly from!: string;
  @Has(is.time, 'Where it ends; the last may be short') readonly to!: string;
  @Has(is.shaped(UsageAmounts), 'Of all items, on every page') readonly total!: UsageAmounts;
  @Has(items, 'Those that used anything in it') readonly items!: readonly UsageItem[];
}

export class UsageSeriesView extends OmitType(UsageView, ['total', 'items']) {
  @Has(is.shaped(UsageAmounts), 'Of all steps') readonly total!: UsageAmounts;
  @Has(seconds, 'The length of a step. One of days is longer or shorter where the clocks change')
  readonly stepSeconds!: number;
  @Has(is.listOf(is.shaped(UsageStep)), 'Oldest to newest') readonly steps!: readonly UsageStep[];
}
