import { awaitsHost, type Command } from '../..';
import { ableWorld, type World } from '../../world.testing';

const job = (world: World, type: string, snapshot = 'one') =>
  world.send({ type, project: 'default', instance: 'web', snapshot } as Command);

function stoppedWithSnapshot() {
  const world = ableWorld('h1', 'h2');
  world.launch('web', { diskMiB: 100, disks: [{ name: 'data', sizeMiB: 10 }] }, 'h2');
  job(world, 'TakeSnapshot');
  world.endJob('web');
  world.act('Stop', 'web');
  world.report('web', 'exited');
  return world;
}

test('a snapshot is listed only once its host has made it', () => {
  const world = stoppedWithSnapshot();
  job(world, 'TakeSnapshot', 'two');
  expect(world.instance('web').job).toMatchObject({ host: 'h2' });
  expect(world.job.work.snapshot).toMatchObject({ disks: ['root', 'data'] });
  expect(world.endJob('web', 'no space')).toEqual(['instance.job-failed']);
  expect([world.instance('web').snapshots, world.job]).toMatchObject([
    [{ name: 'one' }],
    { state: 'failed', reason: 'no space' },
  ]);
  expect(job(world, 'TakeSnapshot', 'ONE')).toMatchObject({ code: 'name-taken' });
  job(world, 'DeleteSnapshot');
  world.endJob('web');
  expect(world.instance('web').snapshots).toEqual([]);
});

test('while its disks are being reverted an instance is not placed, resized or given other work', () => {
  const world = stoppedWithSnapshot();
  job(world, 'RevertSnapshot');
  expect(job(world, 'TakeSnapshot', 'two')).toMatchObject({ code: 'conflict' });
  expect(world.act('Change', 'web', { changes: { diskMiB: 200 } })).toMatchObject({ code: 'conflict' });
  world.act('Start', 'web');
  expect(awaitsHost(world.instance('web'))).toBe(false);
  world.endJob('web');
  expect(awaitsHost(world.instance('web'))).toBe(true);
  expect(job(world, 'RevertSnapshot')).toMatchObject({
    code: 'wrong-state',
    detail: expect.stringContaining('stopped'),
  });
});

test('an overdue job is cancelled, and holds the disks until its host answers or is fenced', () => {
  const world = stoppedWithSnapshot();
  job(world, 'RevertSnapshot');
  world.must({ type: 'ExpireJob', job: world.job.id });
  world.silence('h2');
  expect([world.instance('web').job, world.job]).toMatchObject([
    { kind: 'revert' },
    { state: 'running', cancelling: { asked: false } },
  ]);
  world.must({ type: 'FenceHost', host: 'h2' });
  expect([world.instance('web').job, world.job]).toMatchObject([
    null,
    { state: 'failed', reason: expect.stringMatching(/progress/) },
  ]);
  expect(job(world, 'RevertSnapshot')).toMatchObject({
    detail: expect.stringContaining('h2, which has its disks, is not up'),
  });
});

test('disks grow and are added, but never shrink or go missing', () => {
  const world = stoppedWithSnapshot();
  const change = (changes: object) => world.act('Change', 'web', { changes });
  expect(change({ diskMiB: 99 })).toMatchObject({ field: 'diskMiB' });
  expect(change({ disks: [{ name: 'data', sizeMiB: 9 }] })).toMatchObject({ field: 'disks' });
  for (const name of ['Root', 'DATA'])
    expect(change({ disks: [{ name, sizeMiB: 20 }] })).toMatchObject({ field: 'disks' });
  change({ diskMiB: 200, disks: [{ name: 'logs', sizeMiB: 5 }] });
  expect(world.disks('web').map(({ shortName, sizeMiB, made }) => [shortName, sizeMiB, made])).toEqual([
    ['root', 200, true],
    ['data', 10, true],
    ['logs', 5, false],
  ]);
});

test('a host needs the space for the disks that it has yet to make, and small changes in that are not logged', () => {
  const world = ableWorld('h1');
  const report = (diskFreeMiB: number) =>
    world.must({
      type: 'ReportHost',
      host: 'h1',
      profile: { ...world.host('h1').profile!, diskFreeMiB },
      runs: [],
      purged: [],
    });
  report(1000);
  world.create('web', { diskMiB: 1000, disks: [{ name: 'data', sizeMiB: 500 }] });
  expect(world.place('web')).toMatchObject({
    detail: 'h1: too little local disk space (needs 1500 MiB, has 1000 MiB free)',
  });
  expect([report(1040), report(1500)]).toEqual([[], ['host.described']]);
  expect(world.place('web')).toEqual(['instance.placed']);
});

test('a disk does not grow by more than is free where it lies, and forwards change while stopped', () => {
  const world = stoppedWithSnapshot();
  const profile = { ...world.host('h2').profile!, diskFreeMiB: 1000 };
  world.must({ type: 'ReportHost', host: 'h2', profile, runs: [], purged: [] });
  const change = (changes: object) => world.act('Change', 'web', { changes });
  expect(change({ diskMiB: 1101 })).toMatchObject({
    detail: 'diskMiB: that is 1001 MiB more, and its storage has 1000 MiB free',
  });
  change({ diskMiB: 1100, forwards: [{ guestPort: 80 }] });
  expect(world.instance('web').spec).toMatchObject({ diskMiB: 1100, forwards: [{ guestPort: 80, hostPort: null }] });
});
