import { execFileSync } from 'node:child_process';
import path from 'node:path';

const ROUNDS = 3;

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

export const here = (file) => path.join(import.meta.dirname, file);

/**
 * Runs each command in a process of its own, three times over. They take turns, so that a slow spell of the machine falls on
 * all alike. Gives each one's result, with every number the median of its three.
 */
export function medianResults(commands) {
  const results = Object.fromEntries(Object.keys(commands).map((name) => [name, []]));
  for (let round = 0; round < ROUNDS; round++) {
    for (const [name, [script, ...args]] of Object.entries(commands)) {
      const options = { encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] };
      const line = execFileSync(process.execPath, [here(script), ...args], options).trim();
      console.error(line);
      results[name].push(JSON.parse(line));
    }
  }
  const merge = (runs) =>
    Object.fromEntries(
      Object.entries(runs[0]).map(([key, value]) => [
        key,
        typeof value === 'number' ? median(runs.map((run) => run[key])) : value,
      ]),
    );
  return Object.fromEntries(Object.entries(results).map(([name, runs]) => [name, merge(runs)]));
}
