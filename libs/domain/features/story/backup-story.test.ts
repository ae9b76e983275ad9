import { type ClusterEvent, isEventOf, storyOf, volumeStoryOf } from '../..';
import { BackupWorld } from '../backups/backups.testing';

const ACTORS: Record<string, string> = { ClaimJob: 'backup-worker', ReportHost: 'host-monitor' };

/** What the instance `web` and its root disk tell of the events since that position. Ids are cut out. */
function told(world: BackupWorld, since: number) {
  const log = world.log.map((event) => ({ ...event, actor: ACTORS[event.command.type] ?? event.actor }));
  const companions = new Map<number, ClusterEvent[]>();
  let command: ClusterEvent[] = [];
  for (const event of log) {
    companions.set(event.position, command);
    command.push(event);
    if (event.command.last) command = [];
  }
  const own = (id: string) => log.filter(({ stream }) => stream.endsWith(`/${id}`));
  const ofVolume = own(world.volume('web.root').id).filter((event) => isEventOf('volume', event));
  const stories = [
    storyOf(own(world.instance('web').id), { companions, background: [] }),
    volumeStoryOf(ofVolume, undefined, companions),
  ];
  return stories.map((steps) =>
    steps
      .filter(({ event }) => event.position > since)
      .map(({ text, cause }) => (cause ? `${text} < ${cause.text}` : text).replace(/ job [^,]+,/, ' job,')),
  );
}

function backedUp() {
  const world = new BackupWorld();
  world.launch('web');
  const since = world.cluster.position;
  return { world, since, id: world.backUp('web').id };
}

test('a backup names the person who asked, and not its worker', () => {
  const { world, since, id } = backedUp();
  const { user } = world.job;
  const [instance, volume] = told(world, since);
  expect(instance).toEqual([
    `${user} asked to back up its disks to the store local.`,
    `Its disks were backed up to local, as the backup ${id}.`,
  ]);
  expect(volume).toEqual([
    expect.stringContaining(`< ${user} asked to back up web to the store local, as the backup ${id}.`),
    'It was backed up. < That was the end of the backup job, about web.',
  ]);
});

test("a plan's backup names the plan", () => {
  const { world } = backedUp();
  world.ask('CreateBackupPlan', { request: { name: 'nightly', schedule: '0 2 * * *' } });
  const since = world.cluster.position;
  world.ask('RunBackupPlan', { plan: 'nightly' });
  world.carryOut();
  expect(told(world, since)[0][0]).toBe('The plan nightly asked to back up its disks to the store local.');
});

test('a restore in place names its backup, and is not told as a move', () => {
  const { world, id } = backedUp();
  world.halt('web');
  const since = world.cluster.position;
  world.restore(id, { inPlace: true });
  const { user } = world.job;
  world.finishRestore();
  expect(told(world, since)).toEqual([
    [`${user} asked to restore its disks from the backup ${id}.`, `Its disks were restored from the backup ${id}.`],
    [
      `It began to be restored in the pool local on h1. < ${user} began the restore job, about web, from the backup ${id}.`,
      'Its data was put back to a backup, in the pool local on h1. < That was the end of the restore job, about web.',
    ],
  ]);
});

test('an instant restore says why the guest starts, and what fills its disk', () => {
  const { world, id } = backedUp();
  world.halt('web');
  const since = world.cluster.position;
  world.restore(id, { inPlace: true, instant: true });
  const [[queued], [swapped]] = told(world, since);
  expect(queued).toMatch(/asked to restore it in place from a backup, and to start it at once\.$/);
  expect(swapped).toContain(`It was given a new disk, to be filled from the backup ${id}.`);
});
