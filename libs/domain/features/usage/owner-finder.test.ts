import { type Account, type ClusterEvent, type Command, decide, Ledger, OwnerFinder, record, usageAt } from '../..';
import { World } from '../../world.testing';

/** The project shop, the user ann and the host h1 are each deleted and made again, and ann's group outlives her. */
function logWithNamesakes() {
  const world = new World('h0');
  const as = (actor: string, command: object) => {
    const decision = decide(world.cluster, command as Command, { ...world.context, actor });
    if (!decision.ok) throw new Error(decision.refusal.detail);
    world.append(record(world.cluster, decision.facts, { command: 'any', actor, now: world.now }));
  };
  const run = (project: string, name: string, host: string, ms: number) => {
    const { id } = world.cluster.instances.named(name, project)[0];
    world.must({ type: 'PlaceInstance', instance: id, host });
    const { id: run } = world.cluster.instances.get(id)!.run!;
    world.beat(host, [{ run, state: 'running' }]);
    world.now += ms;
    world.must({ type: 'DestroyInstance', project, instance: id });
    world.beat(host, [{ run, state: 'exited' }]);
  };
  const ids = [1, 10].map((ms) => {
    world.must({ type: 'CreateProject', request: { name: 'shop' } });
    world.must({ type: 'CreateUser', request: { name: 'ann' } });
    world.addHost('h1');
    const { projects, users } = world.cluster;
    const made = { project: projects.named('shop')[0].id, user: users.named('ann')[0].id, host: world.host('h1').id };
    as('ann', { type: 'CreateInstances', project: 'shop', request: { name: 'vm', driver: 'sim' } });
    run('shop', 'vm', 'h1', ms);
    const spec = { size: 1, template: { driver: 'sim' } };
    if (ms === 1) as('ann', { type: 'CommitGroup', project: 'default', group: 'web', spec });
    else {
      as('orchestrator', { type: 'StepGroup', group: world.cluster.groups.named('web', 'default')[0].id });
      run('default', 'web-1', 'h0', 100);
    }
    world.must({ type: 'DeleteProject', project: 'shop' });
    world.must({ type: 'DeleteUser', user: 'ann' });
    world.must({ type: 'RemoveHost', host: 'h1' });
    return made;
  });
  return { log: world.log, ids };
}

const withoutIds = (event: ClusterEvent) =>
  ({ ...event, data: { ...event.data, projectId: undefined, userId: undefined, hostId: undefined } }) as ClusterEvent;

test.each([
  ['this release', (event: ClusterEvent) => event],
  ['0.1.0', withoutIds],
])('in a log of %s, no project, user or host is billed for a namesake', (_release, stored) => {
  const { log, ids } = logWithNamesakes();
  const [ledger, finder] = [new Ledger(() => undefined), new OwnerFinder()];
  for (const event of log) ledger.take(finder.take(stored(event)));
  const coreMs = (matches: (account: Account) => boolean) =>
    [...ledger.accounts.values()]
      .filter(matches)
      .reduce((sum, { reading }) => sum + Number(usageAt(reading, reading.at).coreMs), 0);
  expect(
    ids.map(({ project, user, host }) => [
      coreMs((account) => account.kind === 'user' && account.project.id === project),
      coreMs(({ id }) => id === user),
      coreMs(({ id }) => id === host),
    ]),
  ).toEqual([
    [1, 101, 1],
    [10, 10, 10],
  ]);
});
