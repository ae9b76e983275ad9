// Runs the cases of a JSON file that is kept outside the project. To add a file, write NAME.test.ts here, which calls
// `testCases('NAME.json', …)` with a function that takes one case through the product's code.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { ROOT } from '../support/program';

const FOLDER = join(resolve(ROOT, process.env.DROVER_SHARED || '../shared'), 'cases');

/** `differs` names the fault of another system that the case corrects. */
export type Case = Readonly<{ id: string; differs?: string }>;

function skip(file: string, cause: string): void {
  // Jest does not always list the titles of skipped tests.
  process.stderr.write(`The cases of ${file} are skipped: ${cause}\n`);
  test.skip(`the cases of ${file}`, () => undefined);
}

/** A file that no test reads would otherwise pass unnoticed. Only the first suite says so. */
function skipUnreadFiles(current: string): void {
  const read = readdirSync(__dirname)
    .filter((name) => name.endsWith('.test.ts'))
    .map((name) => name.replace(/test\.ts$/, 'json'))
    .sort();
  if (current !== read[0] || !existsSync(FOLDER)) return;
  for (const file of readdirSync(FOLDER))
    if (file.endsWith('.json') && !read.includes(file)) skip(file, 'no test in test/cases reads that file.');
}

export function testCases<C extends Case>(file: string, check: (given: C) => void | Promise<void>): void {
  skipUnreadFiles(file);
  const path = join(FOLDER, file);
  if (!existsSync(path)) {
    skip(file, `there is no ${path}. DROVER_SHARED says where to look.`);
    return;
  }
  const { cases }: { cases: C[] } = JSON.parse(readFileSync(path, 'utf8'));
  for (const given of cases)
    test(given.differs ? `${given.id} (${given.differs})` : given.id, async () => check(given));
}
