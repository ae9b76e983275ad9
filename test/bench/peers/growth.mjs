// What a placement costs with ten times the hosts, and with 10,000 instances waiting that fit nowhere.
import { here, medianResults } from './rounds.mjs';

const CLUSTERS = {
  '1,000 hosts': ['drover'],
  '10,000 hosts': ['drover', '--hosts', '10000'],
  '1,000 hosts and 10,000 waiting': [here('drover-crowded.mjs')],
};
const MODES = ['single', 'bulk'];

const runs = Object.entries(CLUSTERS).flatMap(([name, args]) =>
  MODES.map((mode) => [`${name} ${mode}`, ['run.mjs', ...args, '--mode', mode]]),
);
const results = medianResults(Object.fromEntries(runs));
const costsOf = (name) =>
  Object.fromEntries(
    MODES.map((mode) => [`${mode}, µs each`, Math.round(1e6 / results[`${name} ${mode}`].placedPerSecond)]),
  );
console.table(Object.fromEntries(Object.keys(CLUSTERS).map((name) => [name, costsOf(name)])));
