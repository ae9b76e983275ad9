import { World } from '#libs/domain/world.testing';
import { MonitorHarness } from '../monitor.testing';

const LIMIT_MS = 3000;
const HOSTS = ['h1', 'h2'];
const ABLE = { features: ['migration', 'jobs'], cores: 32, memoryMiB: 8192 };

let world: World;
let watch: MonitorHarness;
const web = () => world.instance('web');

beforeEach(() => {
  world = new World();
  for (const host of HOSTS) world.addHost(host, ABLE);
  const settings = { startTimeoutMs: LIMIT_MS, storageTimeoutMs: LIMIT_MS, migrationTimeoutMs: LIMIT_MS };
  world.must({ type: 'Configure', settings: { ...settings, stopGraceMs: LIMIT_MS } });
  watch = new MonitorHarness(world);
});

/** For ten times the limit, the host reports of `id` what `bytesIn` gives for each second. */
function report(host: string, id: string, bytesIn: (second: number) => number) {
  for (let second = 1; second <= 30; second++) {
    const progress = [{ id, doing: 'copying', doneBytes: bytesIn(second), totalBytes: null }];
    for (const each of HOSTS) watch.beat(each, { ...ABLE, seen: null, ...(each === host && { progress }) });
    watch.pass(1000);
  }
}

const ask = (type: 'SuspendInstance' | 'MigrateInstance' | 'StopInstance') => {
  world.launch('web');
  world.must({ type, instance: 'web', project: 'default' });
  return web().run!;
};

function snapshot(name: string) {
  world.launch(name);
  world.must({ type: 'TakeSnapshot', instance: name, project: 'default', snapshot: 'one' });
  return world.instance(name).job!;
}

function start() {
  world.create('web');
  world.place('web');
  return web().run!;
}

test.each<[string, () => { id: string; host: string }, string]>([
  ['a start', start, 'instance.overdue'],
  ['a suspend', () => ask('SuspendInstance'), 'instance.recovered'],
  ['the source of a migration', () => ask('MigrateInstance'), 'instance.migration-aborted'],
  ['the target of a migration', () => (ask('MigrateInstance'), web().migration!.target), 'instance.migration-aborted'],
  ['a job', () => snapshot('web'), 'job.cancelling instance.job-overdue'],
])('%s has as long as it makes progress, which is not logged, and no longer', (_work, begin, wayOut) => {
  const { id, host } = begin();
  const { position } = world.cluster;
  report(host, id, (second) => second);
  expect(world.cluster.position).toBe(position);
  expect(watch.monitor.liveness.work).toEqual({ [id]: { doing: 'copying', doneBytes: 30, totalBytes: null } });
  report(host, id, () => 30);
  expect(
    world.log
      .slice(position)
      .map(({ type }) => type)
      .join(' '),
  ).toBe(wayOut);
});

test("progress does not put off a kill, and another host's word puts off nothing", () => {
  const { id, host } = ask('StopInstance');
  report(host, id, (second) => second);
  expect(web().run!.want).toBe('gone');

  const job = snapshot('db');
  report(job.host === 'h1' ? 'h2' : 'h1', job.id, (second) => second);
  expect(world.job.cancelling).toMatchObject({ asked: false });
});

test('a job that waits its turn has as long as one ahead of it makes progress', () => {
  const [first] = Array.from({ length: 17 }, (_, index) => snapshot(`vm-${index}`));
  report(first!.host, first!.id, (second) => second);
  const isOverdue = (index: number) =>
    world.cluster.jobs.get(world.instance(`vm-${index}`).job!.id)!.cancelling !== null;
  expect([0, 1, 16].map(isOverdue)).toEqual([false, true, false]);
});
