import type { EventSchemaView, EventView } from '#libs/contract';
import { type Columns, table } from '../output/layout';
import { aside, keyValues } from '../output/phrases';

/** In characters. `--json` has the rest. */
const MOST_DETAIL = 80;

const PARTICULARS = ['from', 'to', 'job', 'snapshot', 'execute', 'error'];

const inShort = (type: string): string => type.replace(/^drover\./, '');

const text = (value: unknown): string => (typeof value === 'string' ? value : '');

/** An instance's event repeats all of its summary, of which a reader wants only where it now stands. */
function detailsOf({ type, subject, data }: EventView): string {
  if (!subject.startsWith('instance/')) {
    const { name, ...details } = data;
    const all = keyValues(details);
    return all.length > MOST_DETAIL ? `${all.slice(0, MOST_DETAIL)}…` : all;
  }
  if (type === 'drover.instance.changed' && data.spec) return keyValues(data.spec);
  if (Array.isArray(data.addresses)) return data.addresses.join(', ');
  const [host, reason] = [text(data.host), text(data.reason)];
  // An error is often the reason too.
  const particulars = PARTICULARS.filter((key) => text(data[key]) && !reason.includes(text(data[key])));
  const more = keyValues(Object.fromEntries(particulars.map((key) => [key, data[key]])));
  return text(data.state) + (host && ` on ${host}`) + aside(more) + (reason && `: ${reason}`);
}

const columns = (subjectOf: (event: EventView) => string | null): Columns<EventView> => ({
  POSITION: ({ id }) => id,
  TIME: ({ time }) => time,
  EVENT: ({ type }) => inShort(type),
  SUBJECT: subjectOf,
  BY: ({ actor }) => actor,
  DETAILS: detailsOf,
});

export const eventTable = table(columns(({ data }) => text(data.name)));

export const historyTable = table(columns(() => null));

/** Rows that are yet to come cannot be measured, so the widths are those that most values fit. */
export function eventLine(event: EventView): string {
  const { id, time, type, data, actor } = event;
  const cells = [id.padEnd(6), time, inShort(type).padEnd(20), (text(data.name) || '-').padEnd(14), actor.padEnd(12)];
  return [...cells, detailsOf(event)].join('  ').trimEnd();
}

export const eventTypeTable = table<EventSchemaView['oneOf'][number]>({
  TYPE: ({ title }) => inShort(title),
  MEANING: ({ description }) => description,
});
