// A service whose units are all each other's peers: each runs `joined` and `changed` for every other, and later `departed`.
import { routes } from '#libs/contract';
import { MAX_UNITS_AT_ONCE } from '#libs/domain';
import { uploadCharm } from '../../charms';
import { until } from '../../until';
import type { Stall } from '../stall';

const UNITS_PER_HOST = 25;

const unitsAt = (scale: number): number => Math.ceil(MAX_UNITS_AT_ONCE * scale);

export const stall: Stall = {
  flags: (scale) => ['--sim-hosts', String(Math.ceil(unitsAt(scale) / UNITS_PER_HOST) + 1)],
  async run({ cluster: { client }, measure }, scale) {
    const units = unitsAt(scale);
    const position = async (): Promise<number> => (await client.call(routes.getCluster)).position;
    const services = async (): Promise<readonly Readonly<{ settled: boolean }>[]> =>
      (await client.call(routes.listServices)).items;
    const step = (row: string, change: () => Promise<unknown>): Promise<void> =>
      measure(row, async () => {
        const from = await position();
        await change();
        await until(row, async () => (await services()).every(({ settled }) => settled));
        return { units, events: (await position()) - from };
      });
    await uploadCharm(client, 'ring', 'peers');
    const body = { charm: 'ring', units, template: { driver: 'sim', memoryMiB: 512 } } as const;
    await step('peers: deploy', () => client.call(routes.deploy, { body }));
    await step('peers: add one', () => client.call(routes.addUnits, { ref: 'ring', body: {} }));
    await step('peers: remove all', () => client.call(routes.removeService, { ref: 'ring' }));
  },
};
