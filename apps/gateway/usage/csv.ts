import { stringify } from 'csv-stringify/sync';
import { isUnused, type StatementLine, sumOfCharges, type UsageGrouping, writeCost, writeSeconds } from '#libs/domain';
import type { LabelsBefore } from '#libs/event-log';
import { printableJson } from '#libs/runtime';
import type { Statement } from './statements';

export type FindLabels = (lines: readonly StatementLine[]) => Promise<LabelsBefore>;

const FORMULA = /^[\s'=+\-@＝＋－＠]/;
const MONTH =
  /jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t(ember)?)?|oct(ober)?|(nov|dec)(ember)?/i;
const NUMBER_OR_DATE = /^(?=.*\d)[\d.,/: %-]+(e[-+]?\d+|t[\d:.]+z?|[ap]m)?$/i;

/** A spreadsheet reads even a quoted cell as a formula, a number or a date if it can. A leading apostrophe stops that. */
export const asText = (text: string): string =>
  FORMULA.test(text) || /^(true|false)$/i.test(text) || NUMBER_OR_DATE.test(text.replace(MONTH, '-'))
    ? `'${text}`
    : text;

/** RFC 4180. */
export const csvOf = (rows: readonly (readonly (string | null)[])[]): string =>
  stringify([...rows], { record_delimiter: 'windows', quote_record_delimiter: true, escape_formulas: true });

const AMOUNTS = ['coreSeconds', 'memoryMiBSeconds', 'orphanedSeconds', 'cost', 'currency'];
const OF_INSTANCE = ['name', 'project', 'user', 'labels', 'projectId', 'userId'];

export async function* usageCsv(
  statement: Statement,
  currency: string,
  by: UsageGrouping,
  findLabels: FindLabels,
): AsyncGenerator<string> {
  yield csvOf([['key', ...AMOUNTS, ...(by === 'instance' ? OF_INSTANCE : ['id'])]]);
  for await (const page of statement.pages) {
    const labelsBefore = by === 'instance' ? await findLabels(page) : undefined;
    yield csvOf(
      page.flatMap(({ id, name, charges, owners }) => {
        const charge = sumOfCharges(charges);
        if (isUnused(charge)) return [];
        const seconds = [charge.coreMs, charge.memoryMiBMs, charge.orphanedMs].map(writeSeconds);
        const labels = printableJson(labelsBefore?.(id, statement.to) ?? {});
        const about = owners
          ? [...[name, owners.project.name, owners.user.name].map(asText), labels, owners.project.id, owners.user.id]
          : [id];
        return [[owners ? id : asText(name), ...seconds, writeCost(charge.cost), currency, ...about]];
      }),
    );
  }
}
