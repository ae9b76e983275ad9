// The part of `drover status` that is about services.
import type { UnitView } from '#libs/contract';
import type { Line } from '../core/output';
import { relationTable, serviceTable, unitTable } from './views';
import type { ServicesState } from './wait-status';

const MOST_LISTED = 40;

/** If there are too many, it keeps the most urgent, in their own order. */
function section<Item>(
  noun: string,
  items: readonly Item[],
  view: (items: readonly Item[]) => Line[],
  urgency: (item: Item) => number,
): Line[] {
  if (items.length === 0) return [];
  const kept = new Set(items.toSorted((a, b) => urgency(b) - urgency(a)).slice(0, MOST_LISTED));
  const all = `There are ${items.length} ${noun}s. \`drover ${noun} list\` lists them all.`;
  return [...view(items.filter((item) => kept.has(item))), ...(kept.size < items.length ? [all] : []), ''];
}

const urgencyOf = ({ trouble, reason }: UnitView): number => Number(trouble !== null) + Number(reason !== null);

export function serviceLines({ services, relations }: ServicesState): Line[] {
  const units = services.flatMap((service) => service.units);
  return [
    ...section('service', services, serviceTable, ({ settled }) => Number(!settled)),
    ...section('unit', units, unitTable, urgencyOf),
    ...section('relation', relations, relationTable, ({ removing }) => Number(removing)),
  ];
}
