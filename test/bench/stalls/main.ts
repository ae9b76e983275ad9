// How long reads wait while the cluster does heavy work. Each file in `cases/` exports a `stall`.
import { readdirSync } from 'node:fs';
import { join, parse } from 'node:path';
import { Failure } from '#libs/runtime';
import { withCluster } from '../cluster';
import { percentile, runBenchmark, seconds } from '../report';
import { readsDuring } from './probe';
import type { Figures, Stall, Trial } from './stall';

const MAX_WAIT_MS = 250;
const CASES = join(__dirname, 'cases');

runBenchmark(async ([only = 'all', scaleText = '1']) => {
  const all = readdirSync(CASES).map((file) => parse(file).name);
  const [names, scale] = [all.filter((name) => only === 'all' || only === name), Number(scaleText)];
  if (names.length === 0 || !(scale > 0)) throw new Failure(`Usage: bench:stalls -- [all|${all.join('|')} [SCALE]]`);
  const slow: string[] = [];
  for (const name of names) {
    const { stall } = (await import(join(CASES, `${name}.js`))) as { stall: Stall };
    await withCluster(['--hosts', '0', ...stall.flags(scale)], (cluster) => {
      const measure: Trial['measure'] = async (row, work) => {
        let figures: Figures = {};
        const waitsMs = await readsDuring(cluster, async () => {
          const begun = performance.now();
          figures = { ...(await work()), seconds: seconds(performance.now() - begun, 2) };
        });
        const [readP99Ms, worstReadMs] = [Math.round(percentile(waitsMs, 99)), Math.round(percentile(waitsMs, 100))];
        if (worstReadMs > MAX_WAIT_MS) slow.push(row);
        console.log(JSON.stringify({ row, ...figures, reads: waitsMs.length, readP99Ms, worstReadMs }));
      };
      return stall.run({ cluster, measure }, scale);
    });
  }
  if (slow.length > 0) throw new Failure(`A read waited over ${MAX_WAIT_MS} ms in: ${slow.join('; ')}`);
});
