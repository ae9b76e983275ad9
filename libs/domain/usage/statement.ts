// What accounts come to over the terms of a period.
import { addCharges, type Charge, chargesOf, NO_CHARGE, type Term } from './charge';
import type { Account } from './ledger';
import type { Reading } from './reading';

export const USAGE_GROUPINGS = ['instance', 'project', 'user', 'host'] as const;
export type UsageGrouping = (typeof USAGE_GROUPINGS)[number];

/** An account, with the earlier readings that held at some times. */
export type Excerpt = Readonly<{ account: Account; earlier: readonly Reading[] }>;

/** `charges` has one for each term. `serial` orders lines, and is their cursor. */
export type StatementLine = Readonly<{
  key: string;
  serial: number;
  charges: readonly Charge[];
  instance?: Readonly<{ name: string; project: string; user: string }>;
}>;

export function statementLine({ account, earlier }: Excerpt, terms: readonly Term[]): StatementLine {
  const { key, serial, project, posting, reading } = account;
  const charges = chargesOf([...earlier, reading], terms);
  return { key, serial, charges, instance: posting ? { name: posting.name, project, user: posting.user } : undefined };
}

/** Adds up the accounts that have the same key, which come in order of serial. */
export function mergedLines(
  excerpts: readonly Excerpt[],
  terms: readonly Term[],
  keyOf: (account: Account) => string,
): StatementLine[] {
  const lines = new Map<string, StatementLine>();
  for (const excerpt of excerpts) {
    const key = keyOf(excerpt.account);
    const { serial, charges } = statementLine(excerpt, terms);
    const line = lines.get(key);
    lines.set(key, { key, serial: line?.serial ?? serial, charges: addEach(charges, line?.charges ?? []) });
  }
  return [...lines.values()];
}

const addEach = (a: readonly Charge[], b: readonly Charge[]): Charge[] =>
  a.map((charge, index) => addCharges(charge, b[index] ?? NO_CHARGE));

/** One for each term. */
export const totalsOf = (lines: readonly StatementLine[]): readonly Charge[] =>
  lines.reduce<readonly Charge[]>((totals, { charges }) => addEach(charges, totals), []);

/** The currencies in which cost accrued, each with the start of its earliest prices that did so. */
export function currenciesOf(terms: readonly Term[], totals: readonly Charge[]): Map<string, number> {
  const currencies = new Map<string, number>();
  for (const [index, { prices, pricedAt }] of terms.entries()) {
    if (totals[index]?.cost && !currencies.has(prices.currency)) currencies.set(prices.currency, pricedAt);
  }
  return currencies;
}
