import { EVENT_TYPES } from '#libs/domain';
import { Page, PageQuery } from '../shapes/common';
import { Accepts, Has, MayHave } from '../shapes/field';
import * as is from '../shapes/rules';

const type = {
  ...is.oneOf(Object.keys(EVENT_TYPES).map((name) => `drover.${name}`)),
  expected: 'a type that "drover event-types" lists, such as drover.instance.placed',
};

export class EventsQuery extends PageQuery {
  @Accepts(is.ref, "Only this project's; all by default") readonly project?: string;
  @Accepts(is.commaListOf(type), 'Only these types') readonly type?: readonly string[];
  @Accepts(is.matching(/^[a-z]+\/[\w-]+$/, 128, 'a subject, such as instance/ID'), 'Only this subject')
  readonly stream?: string;
  @Accepts(
    is.count,
    'The generation that `after` is of. If a restore has voided that position, the answer starts earlier',
  )
  readonly generation?: number;
}

/** CloudEvents 1.0. */
export class EventView {
  @Has(is.oneOf(['1.0']), 'The version of CloudEvents') readonly specversion!: '1.0';
  @Has(is.anyText, 'Its position in the log') readonly id!: string;
  @Has(is.anyText, '`/drover/CLUSTER/GENERATION`') readonly source!: string;
  @Has(type, 'What happened') readonly type!: string;
  @Has(is.anyText, 'To what, as `KIND/ID`') readonly subject!: string;
  @Has(is.time, 'Never earlier than the event before') readonly time!: string;
  @Has(is.anyText, 'The user or service that asked') readonly actor!: string;
  @MayHave(is.anyText, 'Only in JetStream: the event was too large, `data` is cut short, and this path gives all of it')
  readonly dataref?: string;
  @Has(is.anyObject, 'The details') readonly data!: Readonly<Record<string, unknown>>;
}

export class EventList extends Page {
  @Has(is.listOf(is.shaped(EventView)), 'The events, oldest to newest') readonly items!: readonly EventView[];
}

export class EventPage {
  @Has(is.listOf(is.shaped(EventView)), 'The events, oldest to newest') readonly items!: readonly EventView[];
  @Has(is.count, 'The last position examined. Pass it as `after` for more') readonly next!: number;
  @MayHave(is.count, 'The generation of `next`, if the query had one') readonly generation?: number;
}

/** JSON Schema 2020-12, which has more fields than these. */
export class EventSchemaView {
  @Has(is.listOf(is.anyObject), 'One for each type of event') readonly oneOf!: readonly EventTypeSchema[];
  @Has(is.anyObject, 'The schemas of `data`') readonly $defs!: Readonly<Record<string, object>>;
}

type EventTypeSchema = Readonly<{
  title: string;
  description: string;
  properties: Readonly<{ data: { $ref: string } }>;
}>;
