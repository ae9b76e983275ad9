// Written by hand, since a sum can have more digits than a JavaScript number keeps, and a list more items than memory.
import { isoTime, type Span } from '#libs/contract';
import {
  type Charge,
  isUnused,
  NO_CHARGE,
  type StatementLine,
  sumOfCharges,
  writeCost,
  writeSeconds,
} from '#libs/domain';
import type { TimeRange } from './period';
import type { Series, Statement, Summary } from './statements';

/** The members of an object, without its braces. */
const members = (object: object): string => JSON.stringify(object).slice(1, -1);

const amounts = ({ coreMs, memoryMiBMs, orphanedMs, cost }: Charge): string =>
  `"coreSeconds":${writeSeconds(coreMs)},"memoryMiBSeconds":${writeSeconds(memoryMiBMs)},` +
  `"orphanedSeconds":${writeSeconds(orphanedMs)},"cost":"${writeCost(cost)}"`;

function identityOf({ id, name, owners }: StatementLine): object {
  if (!owners) return { key: name, id };
  const { project, user } = owners;
  return { key: id, id, name, project: project.name, projectId: project.id, user: user.name, userId: user.id };
}

const item = (line: StatementLine, charge: Charge): string => `{${members(identityOf(line))},${amounts(charge)}}`;

const heading = ({ from, to }: TimeRange, more: object, total: Charge): string =>
  `${members({ from: isoTime(from), to: isoTime(to), ...more })},"total":{${amounts(total)}}`;

const opening = (summary: Summary, more: object): string =>
  `{${heading(summary, { zone: summary.zone.name, final: summary.final, ...more }, sumOfCharges(summary.totals))}`;

export async function* usageJson(statement: Statement, currency: string, limit = Infinity): AsyncGenerator<string> {
  let text = `${opening(statement, { currency })},"items":[`;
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
  yield `${text}],"next":null}\n`;
}

/** The terms of the series are cut at the steps. */
export function* seriesJson(
  series: Series,
  currency: string,
  { ms }: Span,
  steps: readonly TimeRange[],
): Generator<string> {
  const { terms, totals, lines, next } = series;
  yield `${opening(series, { currency, stepSeconds: ms / 1000, next })},"steps":[`;
  for (const [index, step] of steps.entries()) {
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
