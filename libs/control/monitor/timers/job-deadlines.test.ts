import { World } from '#libs/domain/world.testing';
import { JobDeadlines } from './job-deadlines';

test('a queued job does not expire behind jobs that get done without reporting progress', () => {
  const world = new World();
  world.addHost('h1', { features: ['jobs'], cores: 32, memoryMiB: 8192 });
  const { storageTimeoutMs } = world.cluster.settings;
  const deadlines = new JobDeadlines(world.cluster);
  const jobs = Array.from({ length: 18 }, (_, index) => {
    world.launch(`web-${index}`);
    world.must({ type: 'TakeSnapshot', project: 'default', instance: `web-${index}`, snapshot: 's' });
    deadlines.notice(world.job, 0);
    return world.job.id;
  });
  const reports = jobs.slice(0, 16).map((job) => ({ job, error: null, digests: [] }));
  world.must({
    type: 'ReportHost',
    host: 'h1',
    profile: world.host('h1').profile!,
    runs: [],
    jobs: reports,
    purged: [],
  });
  for (const { job } of reports) deadlines.notice(world.cluster.jobs.get(job)!, storageTimeoutMs - 1);
  expect(deadlines.due(storageTimeoutMs).size).toBe(0);
  expect(deadlines.due(2 * storageTimeoutMs).get('h1')).toHaveLength(2);
});
