// drover, with 10,000 instances of 100 sizes that fit on no host, and that come before the others in priority.
import drover, { create } from './drover.mjs';

const [SIZES, EACH] = [100, 100];

export default {
  ...drover,
  name: 'drover-crowded',

  async watch(onPlaced, onError) {
    for (let i = 0; i < SIZES; i++) await create(`huge${i}`, { cores: 65 + i, priority: 1 }, EACH);
    await drover.watch(onPlaced, onError);
  },

  async assignedHosts() {
    const all = await drover.assignedHosts();
    const placed = all.filter(([, host]) => host !== null);
    if (all.length - placed.length !== SIZES * EACH) throw new Error(`${all.length - placed.length} are waiting`);
    return placed;
  },
};
