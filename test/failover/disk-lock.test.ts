import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { sharedCluster } from '../support/cluster';

const START_TIMEOUT_MS = 6000;

const cluster = sharedCluster(['--hosts', '1']);

test('an ha guest waits past its start deadline for the lock on its disk, says why, and runs once that goes', async () => {
  const { api } = cluster;
  await api.ok('PUT', '/v1/images/blank?format=raw', Buffer.alloc(1 << 20));
  const { id } = await api.running('db', {
    driver: 'qemu',
    image: 'blank',
    memoryMiB: 32,
    storage: 'shared',
    ha: true,
  });
  await api.post('/v1/instances/db/stop', { force: true });
  await api.reaches('db', 'stopped');
  await api.patch('/v1/settings', { startTimeoutMs: START_TIMEOUT_MS });
  const holder = spawn('qemu-io', [join(cluster.dir, 'shared', 'disks', `${id}-root.qcow2`)]);
  try {
    await once(holder.stdout, 'data');
    await api.post('/v1/instances/db/start');
    const { run } = await api.shows('/v1/instances/db', { state: 'starting', reasonCode: 'waiting-for-disk-lock' });
    const { stdout, stderr } = await cluster.cli('instance', 'start', 'db', '--timeout', '1');
    expect(stdout + stderr).toContain('waiting for the lock on its disk');
    expect((await cluster.cli('instance', 'why', 'db')).stdout).toContain('waiting for the lock on its disk');
    await sleep(START_TIMEOUT_MS + 1000);
    holder.kill('SIGKILL');
    await api.shows('/v1/instances/db', { state: 'running', run });
  } finally {
    holder.kill('SIGKILL');
  }
});
