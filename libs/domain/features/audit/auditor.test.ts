import { Auditor, type ClusterEvent, disagreements, type Finding } from '../..';
import { ableWorld, overTheWire, PROFILE, type World } from '../../world.testing';

function audit(log: readonly ClusterEvent[]) {
  const findings: Finding[] = [];
  const claims = [...new Auditor((finding) => findings.push(finding)).take(log, true)].flatMap((each) => each.claims);
  return { findings, claims };
}

/** A migration, a failover and a forced removal. */
function eventful(): World {
  const world = ableWorld('h1', 'h2', 'h3');
  world.launch('web', { cores: 2 });
  world.launch('db', { ha: true });
  world.act('Migrate', 'web', { host: 'h2' });
  world.finishMigration('web');
  world.now += 1000;
  world.silence('h1');
  world.must({ type: 'ConcludeFence', host: 'h1', epoch: 1, by: 'lease', settingsAt: world.cluster.root.position });
  world.silence('h2');
  world.must({ type: 'RemoveHost', host: 'h2', force: true });
  return world;
}

const last = (log: any[], type: string, command?: string) =>
  log.findLast((event) => event.type === type && (command ?? event.command.type) === event.command.type);

test('a sound log has no findings, and claims each run once', () => {
  const { findings, claims } = audit(eventful().log);
  expect(findings).toEqual([]);
  expect(claims.map(({ check }) => check)).toEqual(['runs', 'runs', 'runs', 'runs']);
  expect(new Set(claims.map(({ id }) => id)).size).toBe(4);
});

test('a host that shrinks, or whose guest is adopted, is no breach', () => {
  const world = ableWorld('h1');
  world.launch('web', { cores: 4 });
  world.must({ type: 'ReportHost', host: 'h1', profile: { ...PROFILE, cores: 1 }, runs: [], purged: [] });
  world.must({ type: 'AdoptRun', host: 'h1', instance: 'found', report: { run: 'r', state: 'running' }, guest: {} });
  world.act('Pause', 'web');
  expect(world.cluster.instances.on('h1').cores).toBe(5);
  expect(audit(world.log).findings).toEqual([]);
});

const DAMAGE: [what: string, check: string, detail: string, damage: (log: any[]) => unknown][] = [
  ['a lost event', 'gaps', 'the event before it', (log) => log.splice(log.indexOf(last(log, 'instance.released')), 1)],
  ['a wrong version', 'versions', 'has version 9, not 3', (log) => (last(log, 'host.down').version = 9)],
  ['a time that goes back', 'times', '5 ms before', (log) => (last(log, 'instance.migrating').at -= 5)],
  ['an open command', 'commands', 'MigrateInstance', (log) => delete last(log, 'instance.migrating').command.last],
  ['a log that ends in a command', 'commands', 'RemoveHost', (log) => log.pop()],
  ['an event of nothing', 'folds', 'came before', (log) => (last(log, 'instance.released').stream = 'instance/x')],
  [
    'too many cores',
    'room',
    'db took h1 to 5 cores, of 4',
    (log) => (last(log, 'instance.created').data.spec.cores = 3),
  ],
  [
    'a migration to a host that is too small',
    'room',
    'web took h2 to 256 MiB, of 100',
    (log) => (log.find(({ type, data }) => type === 'host.up' && data.name === 'h2').data.profile.memoryMiB = 100),
  ],
  [
    'a failover with no fence',
    'fences',
    'db was taken off the silent host h1',
    (log) => (last(log, 'host.fenced').type = 'host.cordoned'),
  ],
  [
    'a lease taken to end a run that was not guarded',
    'fences',
    'db was taken off the silent host h1',
    (log) => (log.find(({ type }) => type === 'instance.orphaned').data.status.run.guarded = false),
  ],
  [
    'a second run beside the source of a migration',
    'exclusion',
    'web got a run on h2 while its run on h1 had not ended',
    (log) => (last(log, 'instance.migrated').data.status.remnants = []),
  ],
  [
    'a target that executes too soon',
    'exclusion',
    'ahead of its switch-over',
    (log) => (last(log, 'instance.migrating').data.status.migration.target.runningSince = 1),
  ],
  ['a silent wait', 'reasons', 'is orphaned, with no', (log) => (last(log, 'instance.orphaned').data.reason = null)],
];

test.each(DAMAGE)('%s is found', (_what, check, detail, damage) => {
  const log = overTheWire(eventful().log);
  damage(log);
  expect(audit(log).findings).toContainEqual({
    check,
    position: expect.any(Number),
    detail: expect.stringContaining(detail),
  });
});

test('a copy of the cluster is faulted for what it lacks, adds or has wrong', () => {
  const world = ableWorld('h1');
  const [web, db] = [world.launch('web'), world.launch('db')];
  const copy = world.cluster.copy();
  copy.instances.delete(web.id);
  copy.instances.put({ ...db, state: 'held' });
  copy.hosts.put({ ...world.host('h1'), id: 'ghost' });
  expect([...disagreements(world.cluster, copy)].filter(Boolean)).toEqual([
    'has host/ghost, and the log does not',
    `lacks instance/${web.id}`,
    `differs from the log in instance/${db.id}`,
  ]);
});
