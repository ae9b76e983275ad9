import { BACKGROUND_TYPES, type ClusterEvent, COMPANION_TYPES, storyOf } from '../..';
import { ableWorld, type World } from '../../world.testing';

const ACTORS: Record<string, string> = {
  PlaceInstance: 'scheduler',
  StepGroup: 'orchestrator',
  EvacuateInstance: 'orchestrator',
  ReportHost: 'host-monitor',
  MarkHostDown: 'host-monitor',
  ConcludeFence: 'host-monitor',
};

/** The story of the instance that was given the name last, from no more than the gateway would read. */
function told(world: World, name: string): string[] {
  const log = world.log.map((event) => ({ ...event, actor: ACTORS[event.command.type] ?? 'alice' }));
  const { stream } = log.findLast(({ type, data }) => type === 'instance.created' && data.name === name)!;
  const companions = new Map<number, ClusterEvent[]>();
  let command: ClusterEvent[] = [];
  for (const event of log) {
    if (COMPANION_TYPES.includes(event.type) || event.type === 'instance.destroyed') command.push(event);
    companions.set(event.position, command);
    if (event.command.last) command = [];
  }
  const background = log.filter(({ type }) => BACKGROUND_TYPES.includes(type));
  const own = log.filter((event) => event.stream === stream);
  return storyOf(own, { companions, background }).map(({ text, cause }) => (cause ? `${text} < ${cause.text}` : text));
}

test('an ordinary life names who asked for each step', () => {
  const world = ableWorld('h1');
  world.launch('web', { cores: 2, memoryMiB: 512 });
  world.act('Change', 'web', { changes: { priority: 5 } });
  world.act('Stop', 'web');
  world.expire('web');
  world.report('web', 'exited');
  world.act('Start', 'web');
  world.act('Destroy', 'web');
  expect(told(world, 'web')).toEqual([
    'alice created it with 2 cores and 512 MiB.',
    'The scheduler placed it on h1.',
    'It was running on h1.',
    'alice changed priority to 5.',
    'alice told it to shut down.',
    'It did not shut down in time, so h1 was told to kill it.',
    'It stopped: killed, as it ignored the power button.',
    'It began to wait for a host. < alice asked to start it.',
    'It was destroyed. < alice asked to destroy it.',
  ]);
});

test("a failure is told in the driver's own words", () => {
  const world = ableWorld('h1');
  world.launch('web');
  world.report('web', 'failed', { reason: 'out of memory' });
  world.expire('web');
  expect(told(world, 'web').slice(3)).toEqual([
    'Its run ended: it failed on h1: out of memory; trying again after 1 s.',
    'It began to wait for a host. < Its wait after the last failure was over.',
  ]);
});

test('a failover is traced to the silence and the fence of its host', () => {
  const world = ableWorld('h1', 'h2');
  world.launch('db', { ha: true });
  world.launch('cache');
  world.silence('h1');
  world.must({ type: 'ConcludeFence', host: 'h1', epoch: 1, by: 'lease', settingsAt: world.cluster.root.position });
  world.must({ type: 'FenceHost', host: 'h1' });
  expect(told(world, 'db').slice(3)).toEqual([
    'It was orphaned on h1. < h1 had fallen silent.',
    'It failed over from h1 to h2. < h1 was silent, and was fenced: its lease had run out.',
  ]);
  expect(told(world, 'cache').at(-1)).toBe(
    'It stopped: its host h1 was fenced. < h1 was silent, and was fenced: alice said that it was off.',
  );
});

test('a migration is traced to the drain behind it, and one that a user asked for is not', () => {
  const world = ableWorld('h1', 'h2');
  const { id } = world.launch('web');
  world.must({ type: 'DrainHost', host: 'h1' });
  world.must({ type: 'EvacuateInstance', instance: id });
  world.finishMigration('web');
  world.must({ type: 'UncordonHost', host: 'h1' });
  world.act('Migrate', 'web');
  expect(told(world, 'web').slice(3)).toEqual([
    'The orchestrator began to move it from h1 to h2. < alice had asked to drain h1.',
    'h2 had received all of it.',
    'It moved from h1 to h2.',
    'It was running on h2.',
    'What its migration had left on another host was gone.',
    'alice began to move it from h2 to h1.',
  ]);
});

describe("a group's member", () => {
  function groupWorld(allocation: object) {
    const world = ableWorld('h1');
    const commit = (memoryMiB: number) =>
      world.must({
        type: 'CommitGroup',
        project: 'default',
        group: 'web',
        spec: { ...allocation, template: { driver: 'sim', memoryMiB } },
      });
    const step = () => world.must({ type: 'StepGroup', group: world.cluster.groups.named('web', 'default')[0]!.id });
    const boot = (name: string) => [world.place(name), world.report(name, 'running')];
    commit(128);
    step();
    return { world, commit, step, boot };
  }

  test('is traced to the update that replaced it, and after the update to the size', () => {
    const { world, commit, step, boot } = groupWorld({ size: 1 });
    boot('web-1');
    commit(256);
    step();
    world.report('web-1', 'exited');
    step();
    boot('web-2');
    expect(step()).toEqual(['group.updated']);
    world.must({ type: 'ScaleGroup', project: 'default', group: 'web', size: 0 });
    step();
    const update = 'The group web was updating to revision 2, which alice had committed.';
    expect(told(world, 'web-1').filter((line) => line.includes('<'))).toEqual([
      'The orchestrator created it with 1 core and 128 MiB. < The group web was short of the size of 1 that alice had asked for.',
      `The orchestrator ordered it destroyed. < ${update}`,
    ]);
    expect(told(world, 'web-2').filter((line) => line.includes('<'))).toEqual([
      `The orchestrator created it with 1 core and 256 MiB. < ${update}`,
      'The orchestrator ordered it destroyed. < The group web did not need it for the size of 0 that alice had asked for.',
    ]);
  });

  test('with a logical id is traced to its predecessor', () => {
    const { world, boot } = groupWorld({ logicalIds: ['a'] });
    boot('web-a');
    world.act('Destroy', 'web-a');
    world.report('web-a', 'exited');
    expect(told(world, 'web-a')).toEqual([
      'Its group created it with 1 core and 128 MiB. < It took the place of the web-a that had just been destroyed.',
    ]);
  });
});
