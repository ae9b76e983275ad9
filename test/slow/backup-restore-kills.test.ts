// Each part is killed at each step of a restore. It is finished all the same, and the disks are those of the backup.
import { MIB } from '#libs/disk-image';
import { ModelGuest } from '../backups/history-guest.testing';
import { endOf } from '../support/backups';
import { eventually } from '../support/eventually';
import { PARTS, sharedBackupCluster, type Step } from './backup-faults.testing';

const cluster = sharedBackupCluster();

const OF_A_RESTORE: Record<string, Step> = {
  'the job is claimed': ['worker', 'before "open-export"'],
  'the blank disks are made, and not exported': ['agent', 'before "nbd-server-start"'],
  'the disks are being written': ['worker', 'before "export-progress"'],
  'the disks are written, and that is not logged': ['worker', 'before "EndWork"'],
  'the host is done, and the log has not heard': ['agent', 'before "jobs":\\[[^\\]]*"digests"'],
};

const OF_AN_INSTANT_RESTORE: Record<string, Step> = {
  'the guest waits for its feed': ['worker', 'before "open-feed"'],
  'the copy is about to begin': ['agent', 'before "block-stream"'],
};

const expectDone = async (job: string) =>
  expect(await endOf(cluster.api, job)).toMatchObject({ state: 'done', reason: null });

describe.each(Object.entries(OF_A_RESTORE))('in a restore in place, %s', (_, step) => {
  test.each(PARTS)('the %s is killed', async (part) => {
    const { api, store } = cluster;
    const { guest, first, contents } = await cluster.newGuest();
    await guest.act('stop', 'stopped', { force: true });
    if (step[1].includes('progress')) await api.patch(store.path, { maxMiBPerSecond: 1 });
    const { jobId } = await cluster.runTo(step, () => api.post(`/v1/backups/${first.id}/restore`, { inPlace: true }));
    await store.hurry();
    await cluster.killAndRestart(part);

    await expectDone(jobId);
    guest.contents = contents;
    await guest.act('start', 'running');
    await cluster.expectRecovery(guest);
  });
});

describe.each(Object.entries(OF_AN_INSTANT_RESTORE))('in an instant restore, %s', (_, step) => {
  test.each(PARTS)('the %s is killed', async (part) => {
    const { first, contents } = await cluster.newGuest();
    const twin = new ModelGuest(cluster.api, `${first.instance}twin`, contents);
    const request = { name: twin.name, instant: true };
    const { jobId } = await cluster.runTo(step, () => cluster.api.post(`/v1/backups/${first.id}/restore`, request));
    await cluster.killAndRestart(part);

    await expectDone(jobId);
    await cluster.api.reaches(twin.name, 'running');
    await cluster.expectRecovery(twin);
  });
});

describe('in an instant restore, the guest has written, and the copy is under way', () => {
  test.each([...PARTS, 'guest'] as const)('the %s is killed', async (part) => {
    const { api, store, host } = cluster;
    const { guest, first, contents } = await cluster.newGuest();
    await guest.act('stop', 'stopped', { force: true });
    await api.patch(store.path, { maxMiBPerSecond: 0.2 });
    const { jobId } = await api.post(`/v1/backups/${first.id}/restore`, { inPlace: true, instant: true });
    guest.contents = contents;
    await api.reaches(guest.name, 'running');
    // A whole block needs nothing from the backup. But at times QEMU's monitor waits for a read, and those crawl here.
    await eventually(() => guest.change({ disk: 'data', offset: 4 * MIB, length: MIB, how: 7 }));
    await eventually(() => guest.flush());
    expect(await api.get(`/v1/jobs/${jobId}`)).toMatchObject({ state: 'running' });
    if (part === 'guest') {
      process.kill(host.guests[0], 'SIGKILL');
      await api.reaches(guest.name, 'stopped');
      await guest.act('start', 'running');
    } else await cluster.killAndRestart(part);
    await store.hurry();

    await expectDone(jobId);
    await cluster.expectRecovery(guest);
  });
});
