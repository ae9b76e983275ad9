// Times work on disks beside the bare tools. With arguments, it runs just the parts that they name.
import { Failure } from '#libs/runtime';
import { runBenchmark } from '../report';
import { clones } from './clones';
import { copies } from './copies';
import { lists } from './lists';
import { liveMoves } from './live-moves';

const PARTS = new Map<string, () => Promise<object>>(
  Object.entries({ copies, clones, 'live-moves': liveMoves, lists }),
);

runBenchmark(async (names) => {
  for (const name of names.length > 0 ? names : PARTS.keys()) {
    const measure = PARTS.get(name);
    if (!measure) throw new Failure(`Usage: bench:disks -- [${[...PARTS.keys()].join('] [')}]`);
    console.log(JSON.stringify({ [name]: await measure() }));
  }
});
