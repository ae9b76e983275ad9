// The verbs of pools, volumes, jobs and the trash, against a whole cluster. Each test goes on from the one before.
import { execFileSync, spawn } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { cliOf } from '../support/cli';
import { sharedCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { once } from '../support/limit';
import { DROVER } from '../support/program';
import { slowHost } from '../support/slow-host';

const cluster = sharedCluster(['--sim-hosts', '2', '--hosts', '1']);

const { cli, ok, fails } = cliOf(cluster);

const json = async (line: string) => JSON.parse(await ok(`--json ${line}`));

const trashed = async () => (await cluster.api.get('/v1/trash')).items.map(({ name }: { name: string }) => name);

/** Runs a line on a terminal. If it asks, `meanwhile` happens, and then the reply is typed. */
async function onTerminal(line: string, reply = 'n', meanwhile?: () => Promise<unknown>) {
  const { url, token } = cluster.file;
  const env = { PATH: process.env.PATH, DROVER, DROVER_URL: url, DROVER_TOKEN: token, NO_COLOR: '1', SHELL: '/bin/sh' };
  const child = spawn('script', ['-qec', `"$DROVER" ${line}`, '/dev/null'], { env });
  let [out, asked] = ['', false];
  child.stdout.on('data', (text) => {
    out += text;
    if (asked || !out.includes('[y/N]')) return;
    asked = true;
    void Promise.resolve(meanwhile?.()).then(() => child.stdin.write(`${reply}\n`));
  });
  const [status] = await once(child, 'close');
  return { status, out, asked };
}

const saying = (text: string) => expect.stringContaining(text);

describe('on simulated hosts', () => {
  test('a volume is created, attached, grown, copied, detached and moved', async () => {
    await ok('vm create web --driver sim --host sim-1 --disk-size 1G');
    expect(await ok('volume create data --size 10G')).toBe('data is available (10 GiB in local)\n');
    expect(await ok('volume attach data web --as db')).toBe(
      'data is attached to web (10 GiB in local on sim-1)\n  The guest finds it at /dev/disk/by-id/virtio-db\n',
    );
    const before = await cluster.api.position();
    expect(await json('volume set data --size 20G')).toMatchObject({ sizeMiB: 20_480, job: null });
    expect(await ok('vm show web')).toMatch(/Volumes +web.root as root, 1 GiB .*\n +data as db, 20 GiB .*\(keep\)/);
    expect(await ok(`vm show web --at ${before}`)).toContain('data as db, 10 GiB');
    expect(await ok(`volume show data --at ${before}`)).toMatch(/Size +10 GiB/);
    expect(await ok('volume copy data spare')).toBe('spare is available (20 GiB in local on sim-1)\n');
    expect(await ok('volume list --state available')).toMatch(/^NAME.*\nspare .*\n$/);
    expect(await fails('volume destroy data')).toContain('Detach it first');
    expect(await json('volume detach data')).toMatchObject({ state: 'available', instance: null });
    expect(await ok('volume move data --host sim-2')).toBe('data is available (20 GiB in local on sim-2)\n');
    expect(await cli('volume move data')).toMatchObject({ status: 2, stderr: saying('--pool or --host') });
    const { items } = await json('job list --subject data --state done');
    expect(items.map(({ kind }: { kind: string }) => kind)).toEqual(
      expect.arrayContaining(['attach', 'detach', 'move']),
    );
    expect(await ok('job show', items[0].id)).toMatch(/Subject +volume data\nState +done/);
  });

  test('an instance is cloned and renamed, and a stopped one migrates without starting', async () => {
    await ok('vm create app --driver sim --disk-size 1G');
    expect(await json('vm clone app twin')).toMatchObject({ name: 'twin', state: 'stopped', jobId: null });
    expect(await ok('vm rename twin www')).toBe('twin is now named www\n');
    const other = (await json('vm show www')).diskHost === 'sim-1' ? 'sim-2' : 'sim-1';
    expect(await ok('vm migrate www --to', other)).toBe(
      `www is stopped (simulated), with its disks in local on ${other}\n`,
    );
    expect((await json('vm migrate www app --storage shared')).items).toMatchObject([
      { name: 'www', state: 'stopped', storage: 'shared' },
      { name: 'app', state: 'running', storage: 'shared' },
    ]);
  });

  test('a destroy does not ask, and names the way back only if there is one', async () => {
    await ok('volume set spare --protected');
    expect(await fails('volume destroy spare')).toContain('drover volume set spare --no-protected');
    await ok('volume set spare --no-protected');
    const kept = await onTerminal('volume destroy spare');
    expect(kept).toEqual({ status: 0, asked: false, out: saying('`drover trash restore spare`') });
    const skipped = await onTerminal('vm destroy www');
    expect(skipped).toEqual({ status: 0, asked: false, out: expect.not.stringContaining('trash') });
    expect(await ok('trash list')).toMatch(/\nspare +volume +20 GiB/);
    expect(await ok('trash restore spare --name back')).toBe('back is available (20 GiB in local on sim-1)\n');
    expect(await fails('trash show spare')).toContain('`drover trash list`');
    expect(await cli('volume destroy back')).toMatchObject({ status: 0, stderr: '' });
  });

  test('what is final needs a yes, which covers only what was shown', async () => {
    const final = ['trash purge back', 'trash empty', 'volume destroy data --purge', 'vm destroy app --purge'];
    for (const outcome of await Promise.all([...final, 'snapshot revert app x --purge'].map((line) => cli(line))))
      expect(outcome).toMatchObject({ status: 2, stderr: saying('Pass --yes') });
    expect(await onTerminal('trash purge back')).toMatchObject({ status: 1, out: saying('Nothing was deleted') });
    const late = await onTerminal('trash empty', 'y', () => cluster.api.ok('DELETE', '/v1/volumes/data'));
    expect(late).toMatchObject({ status: 1, out: saying('now has the volume data too') });
    expect(await trashed()).toEqual(['back', 'data']);
    expect(await onTerminal('trash purge back', 'y')).toMatchObject({ status: 0, out: saying('back is purged') });
    expect(await ok('trash empty --yes')).toBe('1 entry purged\n');
    await ok('volume copy web.root last');
    await ok('volume destroy last --purge --yes');
    expect(await trashed()).toEqual([]);
  });

  test('a job shows its progress, outlives its client, and fails or is cancelled with the reason', async () => {
    const host = await slowHost(cluster, 'slow');
    await ok('vm create tardy --driver sim --host slow --role slow');
    await ok('volume create big --size 4G');
    expect(await json('volume attach big tardy --no-wait')).toMatchObject({ state: 'attaching' });
    const first = await host.jobUnderWay();
    host.copies(first, 2 ** 30, 2 ** 32);
    await cluster.api.shows(`/v1/jobs/${first}`, { doing: 'copying' });
    expect(await fails(`job wait ${first} --timeout 0.1`)).toContain(
      'The time is up, and the attach of big is running (copying: 1 GiB of 4 GiB)',
    );
    const cancelling = ok('job cancel', first);
    await host.isToldToCancel(first);
    host.ends(first, 'it was cancelled');
    expect(await cancelling).toMatch(/^the attach of big is cancelled/);
    await fails('job wait', first);

    expect(await fails('volume attach big tardy --timeout 0.1')).toContain('drover job cancel');
    const second = await host.jobUnderWay();
    host.ends(second);
    expect(await ok('job wait', second)).toBe('the attach of big is done\n');

    const moving = fails('volume move big --pool shared');
    host.ends(await host.jobUnderWay(), 'the cable was cut');
    expect(await moving).toContain('error: the move of big has failed: the cable was cut');

    await ok('vm stop tardy');
    expect(await cli('vm migrate tardy --storage shared --no-wait')).toMatchObject({
      status: 0,
      stderr: saying('drover job wait'),
    });
    const [move, callingOff] = [await host.jobUnderWay(), ok('vm cancel-migration tardy')];
    await host.isToldToCancel(move);
    host.ends(move, 'it was cancelled');
    expect(await callingOff).toMatch(/^tardy is stopped.*in local on slow\n$/);
    const migrating = fails('vm migrate tardy --storage shared');
    host.ends(await host.jobUnderWay(), 'no space');
    expect(await migrating).toContain('error: the move of tardy has failed: no space');
  });

  test('a drain is blocked by disks that cannot move, and with --stop leaves them', async () => {
    await ok('vm stop web');
    expect(await fails('host drain sim-1')).toMatch(/sim-1 still has disks, which cannot move:\n {2}web: .*pinned/);
    expect(await cli('host drain sim-1 --stop')).toMatchObject({ status: 0, stderr: saying('local disks of web') });
  });
});

describe('on a real host', () => {
  const folder = () => join(cluster.scratch, 'nvme');

  test('a pool whose folder is missing needs attention, until the folder is there', async () => {
    await ok(`pool create nvme --option path=${folder()} --host local-1`);
    await eventually(async () => expect(await ok('status')).toMatch(/pool nvme +local-1 cannot use it/));
    mkdirSync(folder());
    await cluster.api.shows('/v1/pools/nvme', { byHost: [{ fault: null }] });
    expect(await json('pool set nvme --overcommit 2')).toMatchObject({ overcommit: 2, hosts: ['local-1'] });
    expect(await ok('pool list')).toMatch(/\nlocal +dir .*\nshared +dir \(shared\) .*\nnvme +dir .*local-1/);
    expect(await ok('pool show nvme')).toMatch(/HOST +CAPACITY.*\nlocal-1 +\d/);
  });

  test('what a revert overwrites and what a destroy deletes can be restored', async () => {
    await ok('vm create db --image tiny --memory 96M --storage nvme --disk tools,image=tiny');
    expect(await json('volume show db.tools')).toMatchObject({ image: 'tiny', pool: 'nvme', sizeMiB: 512 });
    await ok('snapshot create db warm --memory');
    expect(await ok('snapshot list db')).toMatch(/SIZE +MEMORY.*\nwarm +root, tools +[\d.]+ MiB +yes/);
    await ok('vm stop db --force');
    const reverted = await onTerminal('snapshot revert db warm');
    expect(reverted).toEqual({ status: 0, asked: false, out: saying('`drover trash restore db --name NAME`') });
    expect(reverted.out).toContain('drover instance resume db');
    expect(await ok('trash restore db --name before')).toMatch(/^before is stopped/);
    const { uuid } = await cluster.api.get('/v1/instances/db');
    expect((await onTerminal('vm destroy db')).out).toMatch(/keeps the instance db \(db.root, db.tools\) until/);
    expect(await json('trash restore db')).toMatchObject({ name: 'db', state: 'stopped', uuid });
    await ok('snapshot revert db warm --purge --yes');
    await ok('vm stop db');
    await ok('snapshot delete db warm');
    expect((await onTerminal('vm set db --remove-disk tools')).out).toContain('`drover trash restore db.tools`');
    await ok('trash purge db.tools --yes');
    expect(await fails('pool delete nvme')).toContain('still has volumes');
    expect(await onTerminal('vm destroy before --purge', 'y')).toMatchObject({ status: 0, asked: true });
    await ok('vm destroy d* --purge --yes');
    expect(await trashed()).toEqual([]);
  });

  test('a disk that no volume owns is listed, and adopted', async () => {
    const pool = join(cluster.scratch, 'old');
    mkdirSync(pool);
    await ok(`pool create old --option path=${pool} --host local-1`);
    await cluster.api.shows('/v1/pools/old', { byHost: [{ fault: null }] });
    mkdirSync(join(pool, 'disks'), { recursive: true });
    execFileSync('qemu-img', ['create', '-q', '-f', 'qcow2', join(pool, 'disks', 'stray.qcow2'), '8M']);
    expect(await ok('pool unowned old')).toMatch(/\nstray +local-1 +8 MiB/);
    expect(await ok('pool adopt old stray rescued')).toBe('rescued is available (8 MiB in old on local-1)\n');
    await ok('volume destroy rescued --purge --yes');
    await eventually(async () => expect(await ok('pool delete old')).toBe('old is deleted\n'));
  });
});
