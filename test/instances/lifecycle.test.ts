import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { clustersPerTest } from '../support/cluster';
import { eventually } from '../support/eventually';
import { bootOf, sh, TINY } from '../support/guests';
import { guestPids } from '../support/processes';

const startCluster = clustersPerTest();

test('one guest is paused, migrated both ways, suspended, resumed elsewhere and drained, with its boot and files', async () => {
  const cluster = await startCluster(['--hosts', '2']);
  const { api } = cluster;
  const cli = async (line: string) => expect(await cluster.cli(...line.split(' '))).toMatchObject({ status: 0 });
  const request = { ...TINY, storage: 'shared', disks: [{ name: 'data', sizeMiB: 16 }], forwards: [{ guestPort: 80 }] };
  const { id, nics } = await api.running('web', request);
  const boot = await bootOf(cluster, id);
  const written: string[] = [];
  const isWholeOn = async (host: string, step: string) => {
    const instance = await api.get('/v1/instances/web');
    expect(instance).toMatchObject({ state: 'running', reason: null, host, nics });
    expect(await bootOf(cluster, id)).toBe(boot);
    // With the caches dropped, this is what the disks hold.
    const read =
      'sync; echo 3 > /proc/sys/vm/drop_caches; cat /steps; head -c 512 /dev/disk/by-id/virtio-data | tr -d "\\0"';
    if (written.length > 0) expect(await sh(cluster, id, read)).toBe([...written, ...written].join('\n'));
    await sh(cluster, id, `echo ${step} >> /steps; cat /steps > /dev/disk/by-id/virtio-data`);
    written.push(step);
    expect(await (await fetch(`http://127.0.0.1:${instance.forwards[0].hostPort}`)).text()).toContain('web');
  };
  await isWholeOn('local-1', 'boot');

  await cli('instance pause web');
  expect(await api.post('/v1/instances/web/monitor', { execute: 'query-status' })).toMatchObject({
    return: { status: 'paused' },
  });
  await cli('instance unpause web');
  await isWholeOn('local-1', 'pause');

  await cli('instance migrate web --to local-2');
  await isWholeOn('local-2', 'shared');

  // The run that it left on its old host may outlast the migration by a moment.
  await api.shows('/v1/hosts/local-1', { usedMemoryMiB: 0 });
  await cli('instance suspend web');
  expect(guestPids(join(cluster.dir, 'hosts'))).toEqual([]);
  await cli('host cordon local-2');
  await cli('instance resume web');
  await isWholeOn('local-1', 'resume');

  await cli('host uncordon local-2');
  await cli('instance migrate web --storage local');
  await isWholeOn('local-2', 'moved');

  await cli('host drain local-2');
  expect((await api.get('/v1/hosts/local-2')).drain).toEqual({
    state: 'drained',
    total: 1,
    remaining: 0,
    moved: 1,
    stopped: 0,
    disksLeft: 0,
    blocked: [],
  });
  await isWholeOn('local-1', 'local');

  await cli('host uncordon local-2');
  await cli('instance migrate web --storage shared');
  await isWholeOn('local-2', 'back');

  const disksIn = (...path: string[]) => {
    const folder = join(cluster.dir, ...path, 'disks');
    return existsSync(folder) ? readdirSync(folder) : [];
  };
  await eventually(() => expect([...disksIn('hosts', 'local-1'), ...disksIn('hosts', 'local-2')]).toEqual([]));
  expect(disksIn('shared').filter((name) => !name.includes('.console'))).toHaveLength(2);
  const events = (await api.get('/v1/instances/web/events')).items;
  expect(events).toContainEqual(expect.objectContaining({ type: 'drover.instance.monitored', actor: 'admin' }));
  const metered = events.map(({ data }) => data.meter).join(' ');
  expect(metered.replace(/(\w+)( \1)+/g, '$1')).toBe('off on off on');
});

test('many are stopped, started and destroyed at once, and a network is made, used and deleted', async () => {
  const { api } = await startCluster(['--sim-hosts', '2']);
  await api.post('/v1/networks', { name: 'nat', kind: 'user' });
  await api.create('web', { count: 20, labels: { tier: 'front' }, nics: [{}, { network: 'nat' }] });
  await api.running('db');
  expect((await api.send('DELETE', '/v1/networks/nat')).body.code).toBe('in-use');

  expect((await api.post('/v1/bulk/stop', { labels: { tier: 'front' } })).items).toHaveLength(20);
  await api.shows('/v1/cluster', { instances: { stopped: 20, running: 1 } });
  expect((await api.post('/v1/bulk/start', { name: 'web-1?' })).items).toHaveLength(10);
  await api.shows('/v1/cluster', { instances: { stopped: 10, running: 11 } });
  expect(await api.post('/v1/bulk/start', { name: 'nothing-*' })).toEqual({ items: [], next: null });

  await api.post('/v1/bulk/destroy', { name: 'web-*' });
  await api.shows('/v1/networks/nat', { nics: 0 });
  await api.delete('/v1/networks/nat');
  expect((await api.get('/v1/instances')).items).toMatchObject([{ name: 'db' }]);
});

test('a drain empties a full host, never more than maxMigrations at a time', async () => {
  const { api } = await startCluster(['--sim-hosts', '3']);
  await api.patch('/v1/settings', { placement: 'pack' });
  await api.create('vm', { count: 30 });
  await api.shows('/v1/cluster', { instances: { running: 30 } });
  await api.post('/v1/hosts/sim-1/drain');
  await api.shows('/v1/hosts/sim-1', { usedCores: 0, drain: { state: 'drained', total: 30 } });
  expect((await api.get('/v1/hosts')).items.map(({ instances }) => instances)).toEqual([0, 15, 15]);

  const active = new Set();
  let most = 0;
  for (const { subject, data } of await api.events()) {
    if (/get ready|sending it/.test(data.reason)) active.add(subject);
    else active.delete(subject);
    most = Math.max(most, active.size);
  }
  expect(most).toBe(2);
});
