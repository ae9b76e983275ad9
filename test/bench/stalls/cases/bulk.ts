// Each verb of the command line that takes many instances, on 10,000 of them, until it has seen them all arrive.
import { runDrover } from '../../cluster';
import type { Stall } from '../stall';

const countAt = (scale: number): number => Math.max(20, Math.round(10_000 * scale));

export const stall: Stall = {
  flags: (scale) => ['--sim-hosts', String(Math.ceil(countAt(scale) / 50))],
  async run({ cluster, measure }, scale) {
    const count = countAt(scale);
    const named = Array.from({ length: count / 10 }, (_, index) => `load-${index + 1}`);
    const rows = [
      [`create ${count}`, 'create', 'load', '--driver', 'sim', '--count', String(count)],
      [`stop ${count}`, 'stop', 'load-*'],
      [`start ${count}`, 'start', 'load-*'],
      [`pause ${named.length} by name`, 'pause', ...named],
      [`destroy ${count}`, 'destroy', 'load-*', '--yes'],
    ] as const;
    for (const [row, ...args] of rows) {
      await measure(`the CLI: ${row}`, async () => {
        await runDrover('instance', ...args, '--dir', cluster.dir);
        return undefined;
      });
    }
  },
};
