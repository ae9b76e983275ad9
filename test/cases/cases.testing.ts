// Runs the cases of a JSON file that is kept outside the project. To add a file, write NAME.test.ts here, which calls
// `testCases('NAME.json', …)` with a function that takes one case through the product's code.
import { existsSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { ROOT } from '../support/program';

const FOLDER = join(resolve(ROOT, process.env.DROVER_SHARED || '../shared'), 'cases');

/** `differs` names the fault of another system that the case corrects. */
export type Case = Readonly<{ id: string; differs?: string }>;

export function testCases<C extends Case>(file: string, check: (given: C) => void | Promise<void>): void {
  const path = join(FOLDER, file);
  if (!existsSync(path)) {
    // Jest does not always list the titles of skipped tests.
    process.stderr.write(`The cases of ${file} are skipped: there is no ${path}. DROVER_SHARED says where to look.\n`);
    test.skip(`the cases of ${file}`, () => undefined);
    return;
  }
  const { cases }: { cases: C[] } = JSON.parse(readFileSync(path, 'utf8'));
  for (const given of cases)
    test(given.differs ? `${given.id} (${given.differs})` : given.id, async () => check(given));
}
