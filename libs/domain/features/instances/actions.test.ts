import { World } from '../../world.testing';

const starting = (world: World) => [world.create('web'), world.place('web')];
const running = (world: World) => world.launch('web');

/** How `web` comes to be in each situation. */
const situations: Record<string, (world: World) => unknown> = {
  pending: (world) => world.create('web'),
  backingOff: (world) => [starting(world), world.report('web', 'failed')],
  starting,
  launching: (world) => [starting(world), world.report('web', 'starting')],
  held: (world) => {
    situations.backingOff!(world);
    for (let again = 0; again < 2; again++) {
      world.expire('web');
      world.place('web');
      world.report('web', 'failed');
    }
  },
  running,
  stopping: (world) => [running(world), world.act('Stop', 'web')],
  restarting: (world) => [running(world), world.act('Restart', 'web')],
  stopped: (world) => [world.create('web'), world.act('Stop', 'web')],
  orphaned: (world) => [running(world), world.silence('h1')],
  destroying: (world) => [running(world), world.act('Destroy', 'web')],
};

const actions: Record<string, (world: World) => ReturnType<World['send']>> = {
  start: (world) => world.act('Start', 'web'),
  stop: (world) => world.act('Stop', 'web'),
  kill: (world) => world.act('Stop', 'web', { force: true }),
  restart: (world) => world.act('Restart', 'web'),
  destroy: (world) => world.act('Destroy', 'web'),
  resize: (world) => world.act('Change', 'web', { changes: { cores: 2 } }),
  label: (world) => world.act('Change', 'web', { changes: { labels: { tier: 'front' } } }),
  place: (world) => world.place('web'),
};

// A cell is the state that follows, and what the run is then told if it is to end. "=" changes nothing, "-" is refused.
const [header, ...rows] = `
when       start   stop              kill          restart           destroy         resize            label             place
pending    =       stopped           stopped       -                 destroyed       pending           pending           starting
backingOff =       stopped           stopped       -                 destroyed       pending           pending           -
starting   =       stopping/gone     stopping/gone -                 destroying/gone starting          starting          -
launching  =       stopping/shutdown stopping/gone -                 destroying/gone starting          starting          -
held       pending stopped           stopped       -                 destroyed       held              held              -
running    =       stopping/shutdown stopping/gone stopping/shutdown destroying/gone running           running           -
stopping   -       =                 stopping/gone -                 destroying/gone stopping/shutdown stopping/shutdown -
restarting -       stopping/shutdown stopping/gone =                 destroying/gone stopping/shutdown stopping/shutdown -
stopped    pending =                 =             -                 destroyed       stopped           stopped           -
orphaned   -       orphaned/shutdown orphaned/gone -                 destroying/gone orphaned          orphaned          -
destroying -       -                 -             -                 =               -                 -                 -
`
  .trim()
  .split('\n')
  .map((line) => line.trim().split(/ +/));

function given(situation: string) {
  const world = new World('h1');
  situations[situation]!(world);
  return world;
}

function outcomeOf(situation: string, action: string) {
  const world = given(situation);
  const outcome = actions[action]!(world);
  if (!Array.isArray(outcome)) return outcome.code === 'wrong-state' ? '-' : outcome.code;
  if (outcome.length === 0) return '=';
  const { state = 'destroyed', run } = world.instance('web') ?? {};
  return run && run.want !== 'running' ? `${state}/${run.want}` : state;
}

test.each(rows)('each action has its one outcome while an instance is %s', (situation, ...cells) => {
  const names = header!.slice(1);
  expect(names.map((action) => `${action}: ${outcomeOf(situation, action)}`)).toEqual(
    names.map((action, index) => `${action}: ${cells[index]}`),
  );
});

test('stopping what has no host needs none, and a refused stop names the state and changes nothing', () => {
  expect(given('pending').act('Stop', 'web')).toEqual(['instance.stopped']);
  const world = given('destroying');
  const before = world.instance('web');
  expect(world.act('Stop', 'web')).toMatchObject({ detail: expect.stringContaining('web is destroying') });
  expect(world.instance('web')).toBe(before);
});

test('a plain stop never softens a forced one', () => {
  const world = given('running');
  world.act('Stop', 'web', { force: true });
  expect(world.act('Stop', 'web')).toEqual([]);
});

test('a protected instance is destroyed only once that is turned off', () => {
  const world = new World();
  world.create('web', { protected: true });
  expect(world.act('Destroy', 'web')).toMatchObject({ code: 'conflict' });
  world.act('Change', 'web', { changes: { protected: false } });
  expect(world.act('Destroy', 'web')).toEqual(['instance.destroyed']);
});

test('a change obeys the rules of a create, and asking for what is already so is no change', () => {
  const world = given('stopped');
  expect(world.act('Change', 'web', { changes: { cores: 257 } })).toMatchObject({ field: 'cores' });
  expect(world.act('Change', 'web', { changes: { ha: true, storage: 'local' } })).toMatchObject({ field: 'ha' });
  world.act('Change', 'web', { changes: { labels: { a: '1', b: '2' } } });
  expect(world.act('Change', 'web', { changes: { cores: 1, labels: { b: '2', a: '1' } } })).toEqual([]);
});
