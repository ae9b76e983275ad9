// Long files start early and short ones fill the end, so that the workers finish together. CI has no timings from an
// earlier run, so a file's length is guessed from what it starts, and then from its size.
const { readFileSync } = require('node:fs');
const { default: Sequencer } = require('@jest/test-sequencer');

const STARTS_PROGRAMS = /support\/(cluster|program)|(backing|hosts|storage)\.testing/;
const BOOTS_LINUX = /tiny/i;
const RUNS_SEEDS = /\b(simulate|soak)\(/;

function weigh(test) {
  const text = readFileSync(test.path, 'utf8');
  const programs = STARTS_PROGRAMS.test(text) ? (BOOTS_LINUX.test(text) ? 2 : 1) : 0;
  const weight = RUNS_SEEDS.test(text) ? 3 : programs;
  return { test, weight, size: text.length };
}

module.exports = class extends Sequencer {
  sort(tests) {
    return tests
      .map(weigh)
      .sort((a, b) => b.weight - a.weight || b.size - a.size)
      .map(({ test }) => test);
  }
};
