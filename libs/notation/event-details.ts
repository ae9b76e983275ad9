import type { EventView } from '#libs/contract';
import { aside, keyValues } from './phrases';

const MOST_DETAIL_CHARACTERS = 80;

const PARTICULARS = ['from', 'to', 'job', 'snapshot', 'execute', 'error'];

export const shortType = (type: string): string => type.replace(/^drover\./, '');

const text = (value: unknown): string => (typeof value === 'string' ? value : '');

export const nameIn = ({ data }: EventView): string => text(data.name);

/** An instance's event repeats all of its summary, of which a reader wants only where it now stands. */
export function detailsOf({ type, subject, data }: EventView): string {
  if (!subject.startsWith('instance/')) {
    const { name, reasonCode, ...details } = data;
    const all = keyValues(details);
    return all.length > MOST_DETAIL_CHARACTERS ? `${all.slice(0, MOST_DETAIL_CHARACTERS)}…` : all;
  }
  if (type === 'drover.instance.changed' && data.spec) return keyValues(data.spec);
  if (Array.isArray(data.addresses)) return data.addresses.join(', ');
  const [host, reason] = [text(data.host), text(data.reason)];
  // An error is often the reason too.
  const particulars = PARTICULARS.filter((key) => text(data[key]) && !reason.includes(text(data[key])));
  const more = keyValues(Object.fromEntries(particulars.map((key) => [key, data[key]])));
  return text(data.state) + (host && ` on ${host}`) + aside(more) + (reason && `: ${reason}`);
}
