// The blocks of the reasons reference: each code's own wording, under the comment that heads it in the source.
import { readFileSync } from 'node:fs';
import { MISFIT_WORDS } from '#libs/placement';
import { describeReason, REASON_CODES } from '../../dist/libs/domain/basics/reason.js';
import { table } from './table.mjs';

const nested = (name) => ({ words: `{${name}}` });
/** Values that a wording does more with than print. Any other is shown by its name. */
const SAMPLES = {
  ...{ cause: nested('cause'), loss: nested('loss'), why: nested('why'), taken: ['{taken}'], needed: ['{needed}'] },
  ...{ after: null, retryMs: undefined, ms: 300_000, free: 0, freeMiB: 0 },
};

const wordsOf = (code) =>
  (MISFIT_WORDS[code] ?? describeReason)(
    new Proxy({ ...SAMPLES, code }, { get: (values, key) => (key in values ? values[key] : `{${key}}`) }),
  );

function headingOf(code, source) {
  if (code in MISFIT_WORDS) return 'Why a host does not fit';
  const before = source.slice(0, source.search(new RegExp(`^  '?${code}'?:(?! ')`, 'm')));
  return before.match(/(?<=^ {2}\/\/ ).*(?=\.$)/gm).at(-1);
}

export function reasonsPage() {
  const source = readFileSync('libs/domain/basics/reason.ts', 'utf8');
  const reasons = REASON_CODES.map((code) => ({
    heading: headingOf(code, source),
    row: [`\`${code}\``, wordsOf(code)],
  }));
  const rowsUnder = (heading) => reasons.filter((each) => each.heading === heading).map(({ row }) => row);
  return [
    '# Reason codes',
    'The [API](api.md#reasons) and [events](events.md#reasons) give a `reasonCode` beside a `reason`. In a program, test the code. A released code stays, but its words may change. Expect new codes.',
    'Each row shows one wording of its code. `{host}` stands for a value, and `{cause}` for another reason. `{error}` is a detail, often in the words of a host or a guest.',
    ...[...new Set(reasons.map(({ heading }) => heading))].flatMap((heading) => [
      `## ${heading}`,
      table(['Code', 'Words'], rowsUnder(heading)),
    ]),
  ];
}
