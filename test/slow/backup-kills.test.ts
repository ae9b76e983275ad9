// Each part is killed at each step of a backup. The backup is finished all the same, and the next is still incremental.
import { MIB } from '#libs/disk-image';
import { digestsOf, stampOn } from '../backups/history-guest.testing';
import { PARTS, sharedBackupCluster, type Step } from './backup-faults.testing';

const cluster = sharedBackupCluster();

const OF_A_RUNNING_GUEST: Record<string, Step> = {
  'the job is claimed': ['worker', 'before "open-export"'],
  'the scratch files are open': ['agent', 'before "transaction"'],
  'the checkpoint is taken, and the instant is not': ['agent', 'before "blockdev-reopen"'],
  'the instant is taken, and not exported': ['agent', 'before "nbd-server-start"'],
  'the data is stored, and not indexed': ['worker', 'before ^rename .*/index/'],
  'all is stored but the snapshot': ['worker', 'before ^rename .*/snapshots/'],
  'the snapshot is stored, and not logged': ['worker', 'before "RecordBackup"'],
  'the backup is logged, and the export is being taken down': ['agent', 'after "nbd-server-stop"'],
};

const OF_A_STOPPED_GUEST: Record<string, Step> = {
  'the checkpoint is taken, and not exported': ['agent', 'before "nbd-server-start"'],
  'the data is stored, and not indexed': ['worker', 'before ^rename .*/index/'],
};

describe.each(Object.entries(OF_A_RUNNING_GUEST))('a guest runs, and %s', (_, step) => {
  test.each(PARTS)('the %s is killed', async (part) => {
    const { guest } = await cluster.newGuest();
    const [pids, before] = [cluster.host.guests, guest.contents];
    const begun = await cluster.runTo(step, () => cluster.beginBackup(guest));
    if (step[0] === 'worker') await guest.change(stampOn('data', 4));
    await cluster.killAndRestart(part);

    const backup = await cluster.ended(begun);
    expect(backup).toMatchObject({ state: 'done', reason: null });
    // One that begins again has a later instant.
    const instants = [before.data, guest.contents.data].map(digestsOf);
    expect(instants).toContainEqual(await cluster.store.digestsOf(backup.snapshot, 'data'));
    await cluster.store.expectToHold(backup, { root: before.root });
    expect((await cluster.expectRecovery(guest)).readBytes).toBeLessThanOrEqual(2 * MIB);
    expect(cluster.host.guests).toEqual(pids);
  });
});

describe.each(Object.entries(OF_A_STOPPED_GUEST))('a guest is stopped, and %s', (_, step) => {
  test.each(PARTS)('the %s is killed', async (part) => {
    const { guest } = await cluster.newGuest();
    await guest.act('stop', 'stopped', { force: true });
    const begun = await cluster.runTo(step, () => cluster.beginBackup(guest));
    await cluster.killAndRestart(part);

    const backup = await cluster.ended(begun);
    expect(backup).toMatchObject({ state: 'done', reason: null });
    await cluster.store.expectToHold(backup, guest.contents);
    await guest.act('start', 'running');
    expect((await cluster.expectRecovery(guest)).readBytes).toBe(MIB);
  });
});
