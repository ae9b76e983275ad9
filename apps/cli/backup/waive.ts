import { routes } from '#libs/contract';
import { verb } from '../core/verb';

export const waive = verb({
  name: 'waive',
  summary: 'After a restore, go on without the hosts that have not reported. Be sure that they are off',
  route: routes.waiveHosts,
  inputs: {},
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
