// Command line: runs one benchmark and prints its result as one line of JSON.
import os from 'node:os';
import { pathToFileURL } from 'node:url';
import { parseArgs } from 'node:util';
import { benchmark, MODES } from './harness.mjs';

const USAGE = `usage: node run.mjs drover|nomad|kubernetes|PATH_TO_ADAPTER.mjs [--hosts 1000] [--count 5000]
       [--mode ${MODES.join('|')}] [--concurrency 32]`;

function parse() {
  const option = (fallback) => ({ type: 'string', default: fallback });
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: { hosts: option('1000'), count: option('5000'), mode: option('single'), concurrency: option('32') },
  });
  const whole = (name, max) => {
    if (/^[1-9]\d*$/.test(values[name]) && Number(values[name]) <= max) return Number(values[name]);
    throw new Error(`--${name} must be a whole number from 1 to ${max}`);
  };
  const [target] = positionals;
  const builtIn = ['drover', 'nomad', 'kubernetes'].includes(target);
  if (positionals.length !== 1 || !(builtIn || target.endsWith('.mjs'))) throw new Error(USAGE);
  if (!MODES.includes(values.mode)) throw new Error(USAGE);
  return {
    url: builtIn ? new URL(`${target}.mjs`, import.meta.url) : pathToFileURL(target),
    mode: values.mode,
    hosts: whole('hosts', 100_000),
    count: whole('count', 1_000_000),
    concurrency: whole('concurrency', 1024),
  };
}

// Signals become ordinary exits, so that the driver's exit hook ends the children.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
  process.on(signal, () => process.exit(128 + os.constants.signals[signal]));
}

try {
  const { url, ...options } = parse();
  const { default: adapter } = await import(url);
  if (typeof adapter?.pids !== 'function') throw new Error('the default export is not an adapter (see README.md)');
  const result = await benchmark(adapter, options);
  process.stdout.write(`${JSON.stringify(result)}\n`, () => process.exit(0));
} catch (error) {
  console.error(error.message);
  process.exit(1);
}
