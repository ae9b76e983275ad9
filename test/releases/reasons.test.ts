import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { Cluster, publicData, upcast } from '#libs/domain';
import { FIXTURES, readPacked } from '../support/fixtures';

const FOLDER = join(FIXTURES, '0.1.0', 'logs');

const logs: any[][] = readdirSync(FOLDER)
  .filter((file) => file.endsWith('.jsonl.gz'))
  .map((file) => readPacked(join(FOLDER, file)).trim().split('\n'))
  .map((lines) => lines.map((line) => JSON.parse(line)));

test('the events of 0.1.0 keep their words, and get the code that those words have today', () => {
  const examples: Record<string, string> = {};
  for (const stored of logs.flat()) {
    const { reason, reasonCode } = publicData(upcast(stored));
    expect(reason).toBe(stored.data.reason);
    if (typeof reason === 'string') examples[String(reasonCode)] ??= reason;
    else expect(reasonCode).toBe(reason);
  }
  expect(examples).toEqual({
    'cannot-create-member': 'logicalIds: there is already an instance named "db-a"',
    crashed: 'it failed on h3: it died with its watchdog; trying again after 1 s',
    'failover-no-room': expect.stringMatching(/^its host h1 was fenced, and no other host fits/),
    'host-fenced': 'its host h1 was fenced',
    'host-silent': 'its host h3 is silent; waiting for it to return or be fenced',
    killed: 'killed, as it ignored the power button',
    'member-not-running': 'web-3 is stopped',
    'member-unhealthy': 'web-6 is not healthy: HTTP 500',
    'migration-cancelled': 'the migration to h2 was cancelled: it is being destroyed',
    'migration-cleanup': 'waiting for h1 to end what a migration left there',
    'migration-failed': 'the migration to h2 failed: h1 fell silent',
    'migration-preparing': 'waiting for h2 to get ready',
    'migration-queued': 'waiting for its turn to move to h3',
    'migration-sending': 'sending it to h2',
    'migration-switching': 'waiting for h2 to take over',
    restarting: 'restarting; waiting for the guest to power off',
    'rollback-requested': 'admin asked for it',
    'start-failed': 'it could not start on h2: QEMU would not start; trying again after 1 s',
    'suspend-failed': 'the suspend failed: the stream broke',
    'update-timed-out': expect.stringMatching(/^no progress in 15 s; web-5 is pending/),
    'waiting-for-kill': 'waiting for h3 to end its run',
    'waiting-for-power-off': 'waiting for the guest to power off',
    'waiting-to-pause': 'waiting for h1 to pause it',
    'waiting-to-resume': 'waiting for h1 to load its memory',
    'waiting-to-start': 'waiting for h1 to start it',
    'waiting-to-suspend': 'waiting for h1 to save its memory',
    'waiting-to-unpause': 'waiting for h1 to let it go on',
  });
});

test.each([
  ['stopped', 'the guest powered itself off', 'powered-off'],
  ['stopped', 'its host h1 was removed', 'host-removed'],
  ['stopped', 'h1 did not have it after the restore. Start it, if it should run', 'missing-after-restore'],
  ['held', 'it could not resume on h1: no memory', 'resume-failed'],
  ['starting', 'it did not start in time; waiting for h1 to end its run', 'start-timed-out'],
  ['running', 'the pause failed: it took more than 5 s', 'pause-failed'],
  ['paused', 'the unpause failed: it took more than 5 s', 'unpause-failed'],
  ['paused', 'it failed on a write, says the host', 'paused-by-host'],
  ['running', 'killed, says the host of its firewall', 'network-fault'],
])('an instance of 0.1.0 that is %s with "%s" has the code %s', (state, reason, reasonCode) => {
  const stored = logs.flat().find(({ type }) => type === 'instance.stopped');
  expect(upcast({ ...stored, data: { ...stored.data, state, reason } }).data).toMatchObject({ reason, reasonCode });
});

test('what a log of 0.1.0 keeps of a failed migration or update has its code', () => {
  const kept = logs.flatMap((log) => {
    const cluster = new Cluster();
    return log.flatMap((stored) => {
      cluster.apply(upcast(stored));
      const id = stored.stream.split('/')[1];
      const { undoes, fault } = cluster.groups.get(id)?.update ?? {};
      return [cluster.instances.get(id)?.run?.setback, undoes, fault].filter((each) => !!each);
    });
  });
  expect(kept).toContainEqual({ code: 'migration-failed', words: expect.stringMatching(/^the migration to /) });
  expect(kept).toContainEqual({ code: 'rollback-requested', words: 'admin asked for it' });
  expect(kept.filter(({ code, words }) => !code || !words)).toEqual([]);
});
