// A cluster that a release made, with real guests, is taken over by this checkout. The tests follow on from each other.
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { cacheFolder, VERSION } from '#libs/runtime';
import { Api } from '../support/api';
import { cliOf } from '../support/cli';
import { TestCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { output } from '../support/fixtures';
import { bootOf, sh, TINY } from '../support/guests';
import { copyEmptyPostgres } from '../support/postgres-template';
import { guestPids } from '../support/processes';
import { Program } from '../support/program';
import RELEASES from '../support/releases.json';

const USER_DATA = '#!/bin/sh\nmkdir -p /srv; echo empty >/srv/db; sync\n';

describe.each(Object.entries(RELEASES))('a cluster of %s', (version, commit) => {
  const released = join(cacheFolder(), 'releases', commit, 'bin', 'drover.js');
  const cluster = new TestCluster(['--hosts', '2']);
  const { ok } = cliOf(cluster);
  const [exported, backup] = [join(cluster.scratch, 'db.tar'), join(cluster.scratch, 'backup.tar')];
  const before: Record<string, any> = {};
  const write = (name: string, text: string) => sh(cluster, name, `echo ${text} >/srv/db; sync`);
  const read = (name: string) => sh(cluster, name, 'cat /srv/db');
  const nicsOf = (name: string) =>
    sh(cluster, name, 'readlink -f /sys/class/net/eth0/device/..; cat /sys/class/net/eth0/address');

  /** Whether it gets the gateway's answer from its host's loopback. */
  async function reachesItsHost(name: string): Promise<boolean> {
    const url = `http://10.0.2.2:${new URL(cluster.file.url).port}/healthz`;
    return (await sh(cluster, name, `wget -q -O /dev/null ${url} 2>/dev/null; echo $?`)) === '0';
  }

  async function pageOf(name: string): Promise<number> {
    const [{ hostAddress, hostPort }] = (await cluster.api.get(`/v1/instances/${name}`)).forwards;
    return eventually(
      async () => (await fetch(`http://${hostAddress}:${hostPort}`, { signal: AbortSignal.timeout(5000) })).status,
    );
  }

  async function startReleased(): Promise<void> {
    await copyEmptyPostgres(cluster.dir);
    cluster.up = new Program([released, 'up', '--dir', cluster.dir, '--listen', '127.0.0.1:0', '--hosts', '2']);
    await cluster.up.prints(/^drover is ready at /m);
    cluster.file = JSON.parse(readFileSync(join(cluster.dir, 'cluster.json'), 'utf8'));
    cluster.api = new Api(cluster.file.url, cluster.file.token);
  }

  beforeAll(async () => {
    const old = (...args: string[]) => output([released, ...args], { DROVER_DIR: cluster.dir });
    await startReleased();
    const { api } = cluster;
    expect((await api.get('/v1/cluster')).version).toBe(version);
    const request = { ...TINY, userData: USER_DATA, forwards: [{ guestPort: 80 }] };
    for (const name of ['web', 'asleep', 'db']) {
      await api.running(name, { ...request, disks: name === 'web' ? [{ name: 'data', sizeMiB: 8 }] : [] });
      await eventually(async () => expect(await read(name)).toBe('empty'));
      await write(name, 'orders');
      before[name] = { boot: await bootOf(cluster, name), nics: await nicsOf(name) };
    }
    await old('instance', 'suspend', 'asleep');
    await old('snapshot', 'create', 'db', 'good');
    await write('db', 'later');
    await old('instance', 'stop', 'db');
    await old('instance', 'export', 'db', exported);
    await api.create('gone', { userData: 'the secret of gone' });
    await old('instance', 'destroy', 'gone');
    await old('admin', 'backup', backup);
    before.pids = guestPids(cluster.dir);
    before.events = await api.events();
    await cluster.up.stop();
    await cluster.start();
  });

  afterAll(() => cluster.remove());

  test('keeps its log, and its running guest does not reboot', async () => {
    const { api } = cluster;
    expect((await api.get('/v1/cluster')).version).toBe(VERSION);
    expect((await api.events()).slice(0, before.events.length)).toMatchObject(before.events);
    expect(await bootOf(cluster, 'web')).toBe(before.web.boot);
    expect([guestPids(cluster.dir), before.pids.length]).toEqual([before.pids, 1]);
    expect(await pageOf('web')).toBe(200);
    await ok('admin verify');
  });

  test('loses the secrets that nothing needs', () =>
    eventually(async () =>
      expect(await cluster.sql(`SELECT FROM events WHERE private::text LIKE '%of gone%'`)).toEqual([]),
    ));

  test('says that this guest can still reach its host', async () => {
    await cluster.api.shows('/v1/instances/web', { reason: expect.stringContaining('can reach its host until') });
    expect(await reachesItsHost('web')).toBe(true);
  });

  test('that guest migrates there and back, and keeps its NIC when it boots from cold', async () => {
    const hostOf = async () => (await cluster.api.get('/v1/instances/web')).host;
    for (let move = 0; move < 2; move++) {
      const from = await hostOf();
      await ok('instance migrate web');
      expect(await hostOf()).not.toBe(from);
      expect([await bootOf(cluster, 'web'), await pageOf('web')]).toEqual([before.web.boot, 200]);
      expect(await reachesItsHost('web')).toBe(false);
      await cluster.api.shows('/v1/instances/web', { reason: null });
    }
    await ok('instance stop web');
    await ok('instance start web');
    expect([await read('web'), await nicsOf('web')]).toEqual(['orders', before.web.nics]);
  });

  test('its suspended guest resumes', async () => {
    await ok('instance resume asleep');
    expect([await bootOf(cluster, 'asleep'), await read('asleep')]).toEqual([before.asleep.boot, 'orders']);
    expect([await pageOf('asleep'), await reachesItsHost('asleep')]).toEqual([200, false]);
    await ok('instance stop asleep --force');
  });

  test('its snapshot is reverted to', async () => {
    await ok('snapshot revert db good');
    await ok('instance start db');
    expect(await read('db')).toBe('orders');
    await ok('instance destroy db');
  });

  test('its export is imported, and first-boot user data does not run again', async () => {
    await ok('instance import', exported);
    await ok('instance start db');
    expect(await read('db')).toBe('later');
  });

  test('its backup is restored, and the guests that run are kept', async () => {
    const [pids, boot] = [guestPids(cluster.dir), await bootOf(cluster, 'web')];
    await cluster.up.stop();
    rmSync(join(cluster.dir, 'postgres'), { recursive: true });
    await ok('admin restore', backup, '--dir', cluster.dir);
    const { api } = await cluster.start();
    await eventually(async () =>
      expect((await api.events()).map(({ type }) => type)).toContain('drover.cluster.recovered'),
    );
    expect((await api.events()).slice(0, before.events.length)).toMatchObject(
      before.events.map((event: any) => ({ ...event, source: expect.any(String) })),
    );
    await api.reaches('web', 'running');
    expect([await bootOf(cluster, 'web'), guestPids(cluster.dir)]).toEqual([boot, pids]);
  });
});
