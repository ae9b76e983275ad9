// Runs as many seeds of the simulator as asked. With `--story SEED` it tells what happens in one.
import { parseArgs } from 'node:util';
import { Failure, messageOf } from '#libs/runtime';
import { simulate } from '#libs/simulator';
import { runBenchmark, seconds } from './report';

const USAGE = 'Usage: npm run soak -- [COUNT] [--from SEED], or npm run soak -- --story SEED';

function whole(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new Failure(USAGE);
  return Number(text);
}

function soak(args: readonly string[]): void {
  const options = { from: { type: 'string', default: '1' }, story: { type: 'string' } } as const;
  const { values, positionals } = parseArgs({ args: [...args], options, allowPositionals: true });
  if (values.story !== undefined) {
    const { story, broken } = simulate(whole(values.story));
    return console.log([...story, broken ?? 'No promise was broken.'].join('\n'));
  }
  const [from, count] = [whole(values.from), whole(positionals[0] ?? '1000')];
  let [events, failed] = [0, 0];
  for (let seed = from; seed < from + count; seed++) {
    const outcome = attempt(seed);
    events += outcome.events.length;
    if (outcome.broken === null) continue;
    failed += 1;
    console.log(`seed ${seed}: ${outcome.broken}`);
  }
  console.log(JSON.stringify({ from, seeds: count, failed, events, seconds: seconds(performance.now()) }));
  if (failed > 0) throw new Failure('`npm run soak -- --story SEED` tells what happened.');
}

/** Code that throws is a finding too, and must not hide its seed. */
function attempt(seed: number): ReturnType<typeof simulate> {
  try {
    return simulate(seed);
  } catch (error) {
    return { broken: `it threw: ${messageOf(error)}`, events: [], story: [] };
  }
}

runBenchmark((args) => Promise.resolve(args).then(soak));
