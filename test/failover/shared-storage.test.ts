// A host whose shared folder is a FUSE mount, in a mount namespace of its own. Like NFS, that mount takes writes into
// the host's cache and finds out later that there is no room, and it hangs when its server is stopped.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { sharedCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { sh, TINY } from '../support/guests';
import { Lab, type Namespace } from '../support/namespaces';
import { DROVER, type Program } from '../support/program';

const SERVE = `
  cd "$1" && mount -t tmpfs -o size=1g drover-test export && mkdir export/lower export/upper export/work &&
  echo "server $$" &&
  exec fuse-overlayfs -f -o allow_other,writeback=1,lowerdir=export/lower,upperdir=export/upper,workdir=export/work shared`;

const BLANK = { driver: 'qemu', image: 'blank', memoryMiB: 32 };

const cluster = sharedCluster();
let lab: Lab;
let machine: Namespace;
let server: string;
let joinToken: string;
let agent: Program;

const inMounts = (...command: string[]) => ['nsenter', '--target', server, '--mount', ...command];
const resize = (size: string) =>
  machine.run(...inMounts('mount', '-o', `remount,size=${size}`, join(lab.dir, 'export')));

async function startAgent() {
  const folders = ['--dir', join(lab.dir, 'host'), '--shared-dir', join(lab.dir, 'shared')];
  const command = inMounts(process.execPath, DROVER, 'agent', ...folders, '--join', joinToken);
  agent = machine.spawn(['sh', '-c', 'echo "agent $$"; exec "$@"', 'sh', ...command]);
  await agent.prints(/is ready/);
}

/** What it prints. `before` is a shell command that runs in its process, and in mounts of its own. */
async function doctor(before = 'true'): Promise<string> {
  const command = [process.execPath, DROVER, 'doctor', '--for', 'serve', '--shared-dir', join(lab.dir, 'shared')];
  const program = machine.spawn(inMounts('unshare', '--mount', 'sh', '-c', `${before} && exec "$@"`, 'sh', ...command));
  return (await program.ended).stdout;
}

beforeAll(async () => {
  const { api, file } = cluster;
  lab = new Lab();
  cluster.onRemove(() => lab.remove());
  machine = await lab.add('host');
  for (const url of [file.url, file.nats.url]) await machine.relayIn(Number(new URL(url).port));
  for (const name of ['export', 'shared']) mkdirSync(join(lab.dir, name));
  [, server] = await machine.spawn(['unshare', '--mount', 'sh', '-c', SERVE, 'sh', lab.dir]).prints(/server (\d+)\n/);
  await eventually(() => machine.run(...inMounts('mountpoint', join(lab.dir, 'shared'))));
  await machine.run(...inMounts('cp', '-a', join(cluster.dir, 'shared', 'fencing'), join(lab.dir, 'shared')));
  ({ joinToken } = await api.post('/v1/hosts', { name: 'h1' }));
  await startAgent();
  await api.ok('PUT', '/v1/images/blank?format=raw', Buffer.alloc(1 << 20));
  await eventually(async () => expect((await api.get('/v1/hosts/h1')).sharedFreeMiB).toBeGreaterThan(900));
  await api.running('db', { ...TINY, storage: 'shared', disks: [{ name: 'data', sizeMiB: 16 }] });
});

test('a shared folder that fills pauses the guest, and loses none of the writes that it saw succeed', async () => {
  const { api } = cluster;
  const eachMiB = (command: string) => `for i in $(seq 0 15); do ${command} || exit; done`;
  const sum = await sh(cluster, 'db', 'head -c 1048576 /dev/urandom | tee /run/part | md5sum');
  await resize('12m');
  const writing = sh(cluster, 'db', eachMiB('dd if=/run/part of=/dev/vdb bs=1M seek=$i oflag=direct status=none'));
  await api.shows('/v1/instances/db', { state: 'paused', reason: expect.stringContaining('its disk is full') });
  await resize('1g');
  await writing;
  await api.reaches('db', 'running');
  // What is read next comes from the server.
  await machine.run(
    ...inMounts(
      'sh',
      '-c',
      'for disk in "$1"/disks/*.qcow2; do dd of="$disk" oflag=nocache conv=notrunc,fdatasync count=0; done; true',
      'sh',
      join(lab.dir, 'shared'),
    ),
  );
  const sums = await sh(
    cluster,
    'db',
    eachMiB('dd if=/dev/vdb bs=1M skip=$i count=1 iflag=direct status=none | md5sum'),
  );
  expect(sums.split('\n')).toEqual(Array(16).fill(sum));
});

test('a shared folder that hangs holds up no other guest, and the host says what is wrong until it is mended', async () => {
  const { api } = cluster;
  const fault = expect.stringMatching(/its shared folder .*shared does not answer/);
  await machine.run('kill', '-STOP', server);
  await api.post('/v1/instances', { ...BLANK, name: 'stuck', count: 6, storage: 'shared' });
  await api.running('local', BLANK);

  await api.shows('/v1/hosts/h1', { state: 'up', storageFault: fault });
  expect((await api.get('/v1/cluster')).attention).toContainEqual(
    expect.objectContaining({ name: 'h1', detail: fault }),
  );
  expect((await cluster.cli('host', 'show', 'h1')).stdout).toEqual(fault);
  expect((await api.send('GET', '/v1/instances/db/console-log')).body.detail).toEqual(fault);
  await api.create('later', { ...BLANK, storage: 'shared' });
  await api.shows('/v1/instances/later', { state: 'pending', reason: expect.stringContaining('shared') });
  await api.post('/v1/instances/local/snapshots', { name: 'one' });

  const [, pid] = await agent.prints(/agent (\d+)\n/);
  await machine.run('kill', pid);
  expect((await agent.ended).status).toBe(0);
  await startAgent();
  await api.post('/v1/instances/local/suspend');
  await api.reaches('local', 'suspended');

  expect(await doctor()).toMatch(/shared: it does not answer/);

  await machine.run('kill', '-CONT', server);
  await api.shows('/v1/hosts/h1', { storageFault: null });
  await api.reaches('later', 'running');
  expect(await sh(cluster, 'db', 'echo kept >/note; sync; cat /note')).toBe('kept');
});

test('a snapshot says whether its guest was frozen for it, and if not, why', async () => {
  const { api } = cluster;
  expect(await api.post('/v1/instances/db/snapshots', { name: 'a' })).toMatchObject({
    consistency: 'quiesced',
    reason: null,
  });
  await api.post('/v1/instances/db/pause');
  await api.reaches('db', 'paused');
  expect((await cluster.cli('snapshot', 'create', 'db', 'b')).stderr).toContain(
    'The guest was not frozen: it was paused.',
  );
  expect((await api.get('/v1/instances/db/snapshots')).items[1]).toMatchObject({ consistency: 'crash' });
});

test('doctor names the version of a sound NFS mount, and the cause and mend of an unsafe one', async () => {
  const table = join(lab.dir, 'mountinfo');
  const mountedWith = (options: string) => {
    writeFileSync(table, `30 1 0:50 / ${join(lab.dir, 'shared')} rw - nfs4 nas:/vms rw,${options}\n`);
    return doctor(`mount --bind '${table}' /proc/$$/mountinfo`);
  };
  await resize('6g');
  expect(await mountedWith('vers=4.2,hard,local_lock=none')).toContain('is on NFS 4.2 with safe options');
  expect(await mountedWith('vers=4.2,soft,local_lock=none')).toMatch(/is mounted with soft.*Mount it with hard/s);
});

test('a host that starts at a bare mount point says so, puts nothing there, and works once it is mounted', async () => {
  const { api } = cluster;
  const shared = join(lab.dir, 'shared');
  await api.post('/v1/bulk/destroy', { name: 'stuck*' });
  await machine.run('kill', (await agent.prints(/agent (\d+)\n/))[1]);
  await agent.ended;
  await machine.run(...inMounts('mount', '-t', 'tmpfs', 'bare', shared));
  await startAgent();
  await api.shows('/v1/hosts/h1', { storageFault: expect.stringContaining('is not mounted') });
  await api.create('early', { ...BLANK, storage: 'shared' });
  await api.shows('/v1/instances/early', { state: 'pending', reason: expect.stringContaining('shared') });
  await machine.run(...inMounts('sh', '-c', '[ -z "$(ls -A "$1")" ] && umount --lazy "$1"', 'sh', shared));
  await api.reaches('early', 'running');
  expect(await api.history('early')).not.toContain('failed');
});
