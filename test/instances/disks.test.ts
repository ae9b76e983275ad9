import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, statfsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { sharedCluster } from '../support/cluster';
import { eventually } from '../support/eventually';

const cluster = sharedCluster(['--hosts', '2']);

const TINY = { driver: 'qemu', image: 'tiny', memoryMiB: 128 };
const DATA = '/dev/disk/by-id/virtio-data';

const disksOn = (host: string): string => join(cluster.dir, 'hosts', host, 'disks');

async function sh(name: string, script: string): Promise<string> {
  const result = await cluster.api.post(`/v1/instances/${name}/exec`, { command: ['sh', '-ec', script] });
  expect(result).toMatchObject({ exitCode: 0, stderr: '' });
  return result.stdout.trim();
}

async function act(name: string, verb: string, state: string, body: object = {}): Promise<any> {
  await cluster.api.post(`/v1/instances/${name}/${verb}`, body);
  return cluster.api.reaches(name, state);
}

async function destroy(name: string): Promise<void> {
  const { id } = await cluster.api.delete(`/v1/instances/${name}?purge=true`);
  await cluster.api.reaches(id, 'destroyed');
}

function asRoot(...command: [string, ...string[]]): void {
  const [program, ...args] = process.getuid?.() === 0 ? command : ['sudo', '-n', ...command];
  execFileSync(program!, args);
}

test('a guest sees its disks and their growth, and a snapshot taken while it ran brings its files back', async () => {
  const { api } = cluster;
  const sizesMiB = async () =>
    (await sh('db', `blockdev --getsize64 /dev/vda; blockdev --getsize64 ${DATA}`))
      .split('\n')
      .map((bytes) => Number(bytes) / 2 ** 20);
  const write = (text: string) => sh('db', `echo ${text} >/note; echo ${text} | dd of=${DATA} conv=fsync status=none`);
  const read = () => sh('db', `cat /note; head -n 1 ${DATA}`);

  await api.running('db', { ...TINY, host: 'local-1', diskMiB: 600, disks: [{ name: 'data', sizeMiB: 8 }] });
  expect(await sizesMiB()).toEqual([600, 8]);
  await write('before');
  const snapshot = await api.post('/v1/instances/db/snapshots', { name: 'good' });
  expect(snapshot).toMatchObject({ name: 'good', disks: ['root', 'data'] });
  await write('after');
  expect(await read()).toBe('after\nafter');
  expect((await api.send('POST', '/v1/instances/db/snapshots/good/revert', {})).body).toMatchObject({
    code: 'wrong-state',
  });

  await act('db', 'stop', 'stopped');
  await api.patch('/v1/instances/db', { diskMiB: 800, disks: [{ name: 'data', sizeMiB: 16 }] });
  await api.post('/v1/instances/db/snapshots/good/revert?purge=true', {});
  await act('db', 'start', 'running');
  expect(await read()).toBe('before\nbefore');
  expect(await sizesMiB()).toEqual([800, 16]);
  expect(Number(await sh('db', "df -m / | awk 'END { print $2 }'"))).toBeGreaterThan(600);

  await api.delete('/v1/instances/db/snapshots/good');
  expect((await api.get('/v1/instances/db/snapshots')).items).toEqual([]);
  const disks = readdirSync(disksOn('local-1')).filter((name) => name.endsWith('.layers'));
  const tagsIn = (folder: string): unknown[] =>
    readdirSync(folder)
      .filter((name) => name.endsWith('.json'))
      .flatMap((name) => JSON.parse(readFileSync(join(folder, name), 'utf8')).snapshots);
  expect(disks).toHaveLength(2);
  expect(disks.flatMap((name) => tagsIn(join(disksOn('local-1'), name)))).toEqual([]);
  await destroy('db');
  await eventually(() => expect(readdirSync(disksOn('local-1'))).toEqual([]));
});

test('a UEFI guest reaches its firmware, and takes its variables along when it migrates', async () => {
  const { api } = cluster;
  const variablesOn = (host: string) => readdirSync(disksOn(host)).filter((name) => name.endsWith('.vars'));
  await api.running('efi', { ...TINY, firmware: 'uefi', host: 'local-1' });
  await eventually(async () =>
    expect(JSON.stringify(await api.get('/v1/instances/efi/console-log'))).toContain('BdsDxe'),
  );
  expect(variablesOn('local-1')).toHaveLength(1);

  expect(await act('efi', 'migrate', 'running', { host: 'local-2' })).toMatchObject({ host: 'local-2', reason: null });
  expect(variablesOn('local-2')).toHaveLength(1);
  await destroy('efi');
  await eventually(() => expect(['local-1', 'local-2'].flatMap(variablesOn)).toEqual([]));
});

describe('a host whose disks are on a volume of their own', () => {
  const [CRAMPED_MIB, AMPLE_MIB] = [24, 640];
  const volume = disksOn('local-2');
  const resize = (sizeMiB: number) => asRoot('mount', '-o', `remount,size=${sizeMiB}m`, volume);
  const freeMiB = async (): Promise<number> => (await cluster.api.get('/v1/hosts/local-2')).diskFreeMiB;

  beforeAll(() => {
    const options = `size=${CRAMPED_MIB}m,mode=700,uid=${statSync(volume).uid}`;
    asRoot('mount', '-t', 'tmpfs', '-o', options, 'drover-test', volume);
    cluster.onRemove(() => asRoot('umount', '--lazy', volume));
  });

  test('is passed over while it lacks the space, with that reason', async () => {
    await eventually(async () => expect(await freeMiB()).toBeLessThanOrEqual(CRAMPED_MIB));
    await cluster.api.create('log', { ...TINY, host: 'local-2', disks: [{ name: 'data', sizeMiB: 96 }] });
    const reason = expect.stringContaining('too little local disk space (needs 608 MiB');
    await cluster.api.shows('/v1/instances/log', { state: 'pending', reason });
    resize(AMPLE_MIB);
    await cluster.api.reaches('log', 'running');
  });

  test('pauses a guest that fills it, loses none of its writes, and gets space back on discard and destroy', async () => {
    const { api } = cluster;
    const boot = await sh('log', 'cat /proc/sys/kernel/random/boot_id');
    const sum = await sh('log', 'head -c 1048576 /dev/urandom | tee /run/part | md5sum');
    const eachMiB = (command: string) => `for i in $(seq 0 95); do ${command}; done`;
    resize(CRAMPED_MIB);
    const writing = sh('log', eachMiB(`dd if=/run/part of=${DATA} bs=1M seek=$i oflag=direct status=none`));
    await api.shows('/v1/instances/log', { state: 'paused', reason: expect.stringMatching(/full|space/) });
    const refused = await api.send('POST', '/v1/instances/log/snapshots', { name: 'no-room' });
    expect(refused.body.detail).toContain('too little disk space');

    resize(AMPLE_MIB);
    await api.shows('/v1/instances/log', { state: 'running', reason: null });
    await writing;
    const sums = eachMiB(`dd if=${DATA} bs=1M skip=$i count=1 iflag=direct status=none | md5sum`);
    expect(await sh('log', `${sums} | uniq -c`)).toBe(`96 ${sum}`);
    expect(await sh('log', 'cat /proc/sys/kernel/random/boot_id')).toBe(boot);

    await eventually(async () => {
      const free = await freeMiB();
      expect(free).toBeGreaterThan(CRAMPED_MIB);
      expect(free).toBeLessThan(AMPLE_MIB - 64);
    });
    const before = statfsSync(volume);
    await sh('log', `blkdiscard -l ${16 << 20} ${DATA}`);
    expect((statfsSync(volume).bavail - before.bavail) * before.bsize).toBeGreaterThan(8 << 20);

    await destroy('log');
    await eventually(async () => expect(await freeMiB()).toBeGreaterThan(AMPLE_MIB - 64));
    await eventually(() => expect(readdirSync(volume)).toEqual([]));
  });
});
