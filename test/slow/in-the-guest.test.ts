// Transfers and crashes, when something else goes wrong too. Each test starts where the last one ended.
import { createHash, randomBytes } from 'node:crypto';
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { sharedCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { bootOf, RealHost, sh, TINY } from '../support/guests';
import { shellOf } from '../support/shell';

const cluster = sharedCluster();
const shell = shellOf(cluster);
const inGuest = (script: string) => sh(cluster, 'web', script);
const hosts = new Map<string, RealHost>();

const bytes = randomBytes(24 << 20);
const md5 = `${createHash('md5').update(bytes).digest('hex')}  -`;

/** Waits for a file in the scratch folder, by which a test lets a script go on. */
const gate = (name: string) => `until [ -e ${name} ]; do sleep 0.1; done`;
const open = (name: string) => writeFileSync(join(cluster.scratch, name), '');

const hostOfGuest = async () => hosts.get((await cluster.api.get('/v1/instances/web')).host)!;
const draftHasBytes = () => eventually(() => inGuest('test -s /srv/.drover-*'));
const nothingIsLeft = () =>
  eventually(async () =>
    expect(await inGuest('ls -A /srv | grep drover; ls -l /proc/$(pidof qemu-ga)/fd | grep /srv; true')).toBe(''),
  );

async function migrate(): Promise<void> {
  const from = await hostOfGuest();
  await cluster.api.post('/v1/instances/web/migrate');
  await cluster.api.shows('/v1/instances/web', { state: 'running', host: from.name === 'h1' ? 'h2' : 'h1' });
  await eventually(() => expect(from.guests).toEqual([]));
}

beforeAll(async () => {
  writeFileSync(join(cluster.scratch, 'big'), bytes);
  for (const name of ['h1', 'h2']) hosts.set(name, await RealHost.join(cluster, name));
  await cluster.api.running('web', { ...TINY, storage: 'shared', forwards: [{ guestPort: 80 }] });
});

test('a push and a pull go on through a migration', async () => {
  const push = shell.start(
    `{ head -c 20M big; ${gate('moved')}; tail -c 4M big; } | drover instance push web - /srv/big`,
  );
  await draftHasBytes();
  await migrate();
  open('moved');
  expect(await push.ended).toMatchObject({ status: 0 });
  expect(await inGuest('md5sum </srv/big')).toBe(md5);

  const pull = shell.start(`drover instance pull web /srv/big - | { ${gate('back')}; md5sum; }`);
  await eventually(() => inGuest('ls -l /proc/$(pidof qemu-ga)/fd | grep -q /srv/big'));
  await migrate();
  // The sockets on the way hold less than the file, so the pull is still under way.
  await inGuest('ls -l /proc/$(pidof qemu-ga)/fd | grep -q /srv/big');
  open('back');
  expect(await pull.ended).toMatchObject({ status: 0, stdout: `${md5}\n` });
  await nothingIsLeft();
});

test('a push goes on through a freeze, and one that is cut off leaves the old file and nothing else', async () => {
  await shell.ok('echo old | drover instance push web - /srv/kept');
  const push = shell.start('exec "$0" instance push web - /srv/kept </dev/zero');
  await draftHasBytes();
  await shell.ok('drover instance snapshot create web one');
  const size = await inGuest('stat -c %s /srv/.drover-*');
  await eventually(() => inGuest(`test $(stat -c %s /srv/.drover-*) -gt ${size}`));
  await push.stop('SIGKILL');
  await nothingIsLeft();
  expect(await inGuest('cat /srv/kept')).toBe('old');
});

test('a full disk is named, and the old file stays', async () => {
  await inGuest('mkdir /srv/small; mount -t tmpfs -o size=600k small /srv/small; echo old >/srv/small/file');
  const outcome = await shell.tries('drover instance push web big /srv/small/file');
  expect(outcome).toMatchObject({ status: 1, stderr: expect.stringContaining('No space left on device') });
  expect(await inGuest('ls -A /srv/small; cat /srv/small/file; umount /srv/small')).toBe('file\nold');
});

test('a folder goes in and comes out with its modes and links', async () => {
  const list = (folder: string) =>
    shell.ok(`cd ${folder}; find . -mindepth 1 -printf '%p %y %m %l\\n' | sort; cat a/*`);
  await shell.ok(`mkdir -p site/a site/empty; echo hi >'site/a/é x'; : >site/none; chmod 700 site/a/*; ln -s /etc site/l
    drover instance push web -r site /opt; drover instance pull web -r /opt/site copy`);
  expect(await list('copy')).toBe(await list('site'));
  expect(await inGuest('cat /opt/site/a/*; ls -A /var/tmp')).toBe('hi');
});

test('a pull that a reboot cuts short fails, and leaves no file', async () => {
  const boot = await bootOf(cluster, 'web');
  await inGuest('truncate -s 20G /srv/huge');
  const pull = shell.start('mkdir cut; drover instance pull web /srv/huge cut');
  await eventually(() => inGuest('ls -l /proc/$(pidof qemu-ga)/fd | grep -q /srv/huge'));
  await cluster.api.post('/v1/instances/web/monitor', { execute: 'system_reset' });
  expect(await pull.ended).toMatchObject({ status: 1, stderr: expect.stringContaining('was cut short') });
  expect(readdirSync(join(cluster.scratch, 'cut'))).toEqual([]);
  expect(await bootOf(cluster, 'web')).not.toBe(boot);
});

const feed = (options: string) => inGuest(`killall -KILL watchdog; sleep 0.2; watchdog ${options} /dev/watchdog`);

test('a pause, a QEMU that is held up, a suspend and a migration do not fire the watchdog, which still works', async () => {
  const boot = await bootOf(cluster, 'web');
  await feed('-T 6 -t 1');
  await shell.ok('drover instance pause web; sleep 8; drover instance unpause web');
  const [pid] = (await hostOfGuest()).guests;
  process.kill(pid, 'SIGSTOP');
  await sleep(8000);
  process.kill(pid, 'SIGCONT');
  await shell.ok('drover instance suspend web; sleep 8; drover instance resume web');
  await migrate();
  expect(await bootOf(cluster, 'web')).toBe(boot);
  expect(await cluster.api.history('web')).not.toContain('failed');

  await inGuest('killall -STOP watchdog');
  await eventually(async () => expect(await cluster.api.history('web')).toContain('failed'));
  await cluster.api.reaches('web', 'running');
  expect(await bootOf(cluster, 'web')).not.toBe(boot);
});

test('a watchdog that one boot armed does not fire in a boot that never opens it', async () => {
  await inGuest("sed -i '/watchdog -T/d' /etc/init.d/boot; sync");
  await feed('-T 3 -t 1');
  await cluster.api.post('/v1/instances/web/monitor', { execute: 'system_reset' });
  const boot = await bootOf(cluster, 'web');
  // Loading the driver sets the timeout to 30 s.
  await sleep(35_000);
  expect(await bootOf(cluster, 'web')).toBe(boot);
});

describe.each(['the control plane', 'its agent'])('a guest that panics while %s is down', (what) => {
  test('boots again meanwhile, and the cause is told afterwards', async () => {
    const host = await hostOfGuest();
    const before = (await cluster.api.history('web')).length;
    const [{ hostPort }] = (await cluster.api.get('/v1/instances/web')).forwards;
    await inGuest('rm -f /www/boot; echo "cat /proc/sys/kernel/random/boot_id >/www/boot" >>/etc/init.d/boot; sync');
    const page = async () =>
      (await fetch(`http://127.0.0.1:${hostPort}/boot`, { signal: AbortSignal.timeout(2000) })).text();
    const boot = await bootOf(cluster, 'web');
    await inGuest('(sleep 5; echo c >/proc/sysrq-trigger) >/dev/null 2>&1 &');
    await (what === 'its agent' ? host.agent : cluster.up).stop('SIGKILL');
    await eventually(async () => expect((await page()).trim()).toMatch(new RegExp(`^(?!${boot})[-\\da-f]{36}$`)));
    await (what === 'its agent' ? host.start() : cluster.start());
    await cluster.api.shows('/v1/instances/web', { state: 'running', reasonCode: 'guest-panicked' });
    await eventually(async () => expect((await cluster.api.history('web')).slice(before)).toContain('rebooted'));
    expect(await shell.ok('drover instance why web')).toContain(`It booted again: its kernel panicked on ${host.name}`);
  });
});
