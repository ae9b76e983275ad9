import { BackupWorld, HOUR_MS } from '#libs/domain/features/backups/backups.testing';
import { BackupPlanner } from './planner';

const DAY_MS = 24 * HOUR_MS;

function planAt(time: string, request: object) {
  const world = new BackupWorld();
  world.now = Date.parse(time);
  world.ask('ChangeStore', { store: 'local', changes: { controlPlaneSchedule: null } });
  world.ask('CreateBackupPlan', { request: { name: 'nightly', ...request } });
  return world;
}

/** An orchestrator that has just started sends what is due. Gives that. */
function step(world: BackupWorld) {
  const commands = new BackupPlanner(world.cluster).plan({ steadyMs: 0, wallMs: world.now });
  for (const command of commands) world.must(command);
  return commands.map(({ type }) => type);
}

/** The times, in UTC, at which the plan runs in that many days. */
function runsIn(world: BackupWorld, days: number): string[] {
  const times: string[] = [];
  for (const end = world.now + days * DAY_MS; world.now < end; world.now += HOUR_MS / 2)
    if (step(world).length > 0) times.push(new Date(world.now).toISOString().slice(5, 16));
  return times;
}

test('a week of missed runs is made up once, and the next is on time', () => {
  const world = planAt('2030-06-01T12:00Z', { schedule: '0 2 * * *' });
  world.now += 7 * DAY_MS;
  expect(runsIn(world, 1)).toEqual(['06-08T12:00', '06-09T02:00']);
});

test.each([
  ['its zone is ahead of UTC', '2030-06-01T00:00Z', 'Asia/Kolkata', ['06-01T21:00', '06-02T21:00', '06-03T21:00']],
  ['the clocks skip its time', '2030-03-30T00:00Z', 'Europe/Paris', ['03-30T01:30', '03-31T01:00', '04-01T00:30']],
  [
    'its time comes twice',
    '2030-10-26T00:00Z',
    'Europe/Paris',
    ['10-26T00:30', expect.stringMatching(/^10-27T0[01]:30/), '10-28T01:30'],
  ],
])('a plan runs once a night when %s', (_when, from, zone, times) => {
  expect(runsIn(planAt(from, { schedule: '30 2 * * *', zone }), 3)).toEqual(times);
});

test('a plan that is paused does not run, and makes up nothing afterwards', () => {
  const world = planAt('2030-06-01T12:00Z', { schedule: '0 2 * * *', paused: true });
  world.now += 7 * DAY_MS;
  expect(step(world)).toEqual([]);
  world.ask('ChangeBackupPlan', { plan: 'nightly', changes: { paused: false } });
  expect(runsIn(world, 1)).toEqual(['06-09T02:00']);
});

test('it wakes when a plan is due, and repeats a step that was lost only after a pause', () => {
  const world = planAt('2030-06-01T01:59:30Z', { schedule: '0 2 * * *' });
  const planner = new BackupPlanner(world.cluster);
  const planAfter = (ms: number) => [planner.plan({ steadyMs: ms, wallMs: world.now + ms }).length, planner.wakeAt];
  expect([0, 30_000, 31_000, 35_000].map(planAfter)).toEqual([
    [0, 30_000],
    [1, 35_000],
    [0, 35_000],
    [1, 40_000],
  ]);
});

test('a store backs up the control plane once for all the times that it missed', () => {
  const world = new BackupWorld();
  world.now += 7 * DAY_MS;
  expect([step(world), step(world)]).toEqual([['StepStore'], []]);
  expect(world.backups.map(({ kind }) => kind)).toEqual(['control-plane']);
});
