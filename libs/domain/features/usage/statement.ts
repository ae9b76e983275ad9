// What accounts come to over the terms of a period.
import { addCharges, type Charge, chargesOf, NO_CHARGE, sumOfCharges, type Term } from './charge';
import type { Account, Party } from './ledger';
import { isUnused, type Reading } from './reading';

export const USAGE_GROUPINGS = ['instance', 'project', 'user', 'host'] as const;
export type UsageGrouping = (typeof USAGE_GROUPINGS)[number];

/** An account, with the earlier readings that held at some times. */
export type Excerpt = Readonly<{ account: Account; earlier: readonly Reading[] }>;

/** `charges` has one for each term. `serial` orders lines, and is their cursor. */
export type StatementLine = Party &
  Readonly<{
    serial: number;
    charges: readonly Charge[];
    /** Whose it is, if it is an instance. */
    owners?: Readonly<{ project: Party; user: Party }>;
  }>;

/** The sum of several accounts, whose serials it lists. */
export type MergedLine = StatementLine & Readonly<{ accounts: readonly number[] }>;

export function statementLine({ account, earlier }: Excerpt, terms: readonly Term[]): StatementLine {
  const { id, name, serial, project, posting, reading } = account;
  const charges = chargesOf([...earlier, reading], terms);
  return { id, name, serial, charges, owners: posting ? { project, user: posting.user } : undefined };
}

/** Adds up the accounts of each party. They come in order of serial, a page at a time. */
export class Merger {
  private readonly byId = new Map<string, StatementLine & { accounts: number[] }>();

  constructor(
    private readonly terms: readonly Term[],
    private readonly by: UsageGrouping,
  ) {}

  get lines(): MergedLine[] {
    return [...this.byId.values()];
  }

  take(excerpts: readonly Excerpt[]): this {
    for (const excerpt of excerpts) {
      const { id, name } = this.by === 'project' ? excerpt.account.project : excerpt.account;
      const { serial, charges } = statementLine(excerpt, this.terms);
      const line = this.byId.get(id);
      if (line) Object.assign(line, { charges: addEach(charges, line.charges) }).accounts.push(serial);
      else this.byId.set(id, { id, name, serial, charges, accounts: [serial] });
    }
    return this;
  }
}

export const addEach = (a: readonly Charge[], b: readonly Charge[]): Charge[] =>
  a.map((charge, index) => addCharges(charge, b[index] ?? NO_CHARGE));

/** One for each term. */
export const totalsOf = (lines: readonly StatementLine[]): readonly Charge[] =>
  lines.reduce<readonly Charge[]>((totals, { charges }) => addEach(charges, totals), []);

/** Those that used anything, from the costliest down. Where nothing has a price, cores decide. */
export function ranked<Line extends StatementLine>(lines: readonly Line[]): Line[] {
  const sums = lines.map((line) => ({ line, sum: sumOfCharges(line.charges) })).filter(({ sum }) => !isUnused(sum));
  return sums.sort(({ sum: a }, { sum: b }) => Number(b.cost - a.cost || b.coreMs - a.coreMs)).map(({ line }) => line);
}

/** The currencies in which cost accrued, each with the start of its earliest prices that did so. */
export function currenciesOf(terms: readonly Term[], totals: readonly Charge[]): Map<string, number> {
  const currencies = new Map<string, number>();
  for (const [index, { prices, pricedAt }] of terms.entries()) {
    if (totals[index]?.cost && !currencies.has(prices.currency)) currencies.set(prices.currency, pricedAt);
  }
  return currencies;
}
