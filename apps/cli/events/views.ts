import type { EventSchemaView, EventView } from '#libs/contract';
import { detailsOf, nameIn, shortType } from '#libs/notation';
import { type Columns, table } from '../core/output';

const columns = (subjectOf: (event: EventView) => string | null): Columns<EventView> => ({
  POSITION: ({ id }) => id,
  TIME: ({ time }) => time,
  EVENT: ({ type }) => shortType(type),
  SUBJECT: subjectOf,
  BY: ({ actor }) => actor,
  DETAILS: detailsOf,
});

export const eventTable = table(columns(nameIn));

export const historyTable = table(columns(() => null));

/** Rows that are yet to come cannot be measured, so the widths are those that most values fit. */
export function eventLine(event: EventView): string {
  const { id, time, type, actor } = event;
  const cells = [id.padEnd(6), time, shortType(type).padEnd(20), (nameIn(event) || '-').padEnd(14), actor.padEnd(12)];
  return [...cells, detailsOf(event)].join('  ').trimEnd();
}

export const eventTypeTable = table<EventSchemaView['oneOf'][number]>({
  TYPE: ({ title }) => shortType(title),
  MEANING: ({ description }) => description,
});
