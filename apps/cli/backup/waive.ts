import { routes } from '#libs/contract';
import { verb } from '../core';

export const waive = verb({
  name: 'waive',
  summary: 'Stop waiting for silent hosts after a restore',
  details:
    'A restored cluster waits until every host has reported. Be sure that the missing hosts are off before you run this.',
  route: routes.waiveHosts,
  examples: ['admin waive'],
  async run(session) {
    const { recovering } = await session.call(routes.getCluster);
    session.show(await session.call(routes.waiveHosts), () => [
      recovering
        ? 'The cluster acts again. The guests of a silent host stay orphaned until it returns, or `drover host fence`.'
        : 'The cluster was waiting for no host.',
    ]);
  },
});
