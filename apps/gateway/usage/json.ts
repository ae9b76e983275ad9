// Written by hand, since a sum can have more digits than a JavaScript number keeps, and a list more items than memory.
import { isoTime } from '#libs/contract';
import {
  type Charge,
  isUnused,
  NO_CHARGE,
  type StatementLine,
  sumOfCharges,
  writeCost,
  writeSeconds,
} from '#libs/domain';
import { type Period, stepsOf } from './period';
import type { Statement } from './statements';

/** The members of an object, without its braces. */
const members = (object: object): string => JSON.stringify(object).slice(1, -1);

const amounts = ({ coreMs, memoryMiBMs, orphanedMs, cost }: Charge): string =>
  `"coreSeconds":${writeSeconds(coreMs)},"memoryMiBSeconds":${writeSeconds(memoryMiBMs)},` +
  `"orphanedSeconds":${writeSeconds(orphanedMs)},"cost":"${writeCost(cost)}"`;

const item = ({ key, instance }: StatementLine, charge: Charge): string =>
  `{${members({ key, ...instance })},${amounts(charge)}}`;

const heading = ({ from, to }: Period, more: object, total: Charge): string =>
  `${members({ from: isoTime(from), to: isoTime(to), ...more })},"total":{${amounts(total)}}`;

export async function* usageJson(statement: Statement, currency: string, limit = Infinity): AsyncGenerator<string> {
  let text = `{${heading(statement, { final: statement.final, currency }, sumOfCharges(statement.totals))},"items":[`;
  let [count, last] = [0, 0];
  for await (const page of statement.pages) {
    for (const line of page) {
      const charge = sumOfCharges(line.charges);
      if (isUnused(charge)) continue;
      if (count === limit) {
        yield `${text}],"next":${last}}\n`;
        return;
      }
      text += `${count++ > 0 ? ',' : ''}\n${item(line, charge)}`;
      last = line.serial;
    }
    yield text;
    text = '';
  }
  yield '],"next":null}\n';
}

/** The statement's terms are cut at the steps. */
export async function* seriesJson(statement: Statement, currency: string, stepMs: number): AsyncGenerator<string> {
  const { final, terms, totals } = statement;
  const lines: StatementLine[] = [];
  for await (const page of statement.pages) lines.push(...page);
  yield `{${heading(statement, { final, currency, stepSeconds: stepMs / 1000 }, sumOfCharges(totals))},"steps":[`;
  for (const [index, step] of stepsOf(statement, stepMs).entries()) {
    const within = terms.flatMap(({ from }, term) => (from >= step.from && from < step.to ? term : []));
    const sum = (charges: readonly Charge[]): Charge => sumOfCharges(within.map((term) => charges[term] ?? NO_CHARGE));
    const items = lines.flatMap((line) => {
      const charge = sum(line.charges);
      return isUnused(charge) ? [] : item(line, charge);
    });
    yield `${index > 0 ? ',' : ''}\n{${heading(step, {}, sum(totals))},"items":[${items.join()}]}`;
  }
  yield ']}\n';
}
