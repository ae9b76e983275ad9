// Files, input and crashes, on one real guest. test/slow/in-the-guest.test.ts has the faults.
import { createHash, randomBytes } from 'node:crypto';
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { sharedCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { bootOf, sh, TINY } from '../support/guests';
import { shellOf } from '../support/shell';

const cluster = sharedCluster(['--hosts', '1']);
const shell = shellOf(cluster);
const inGuest = (script: string) => sh(cluster, 'web', script);
const files = (query: Record<string, string>) => `/v1/instances/web/files?${new URLSearchParams(query)}`;

/** It fills neither a read nor a write. */
const bytes = randomBytes(1_200_001);
const md5 = createHash('md5').update(bytes).digest('hex');

beforeAll(async () => {
  writeFileSync(join(cluster.scratch, "a $b'.bin"), bytes, { mode: 0o750 });
  await cluster.api.running('web', TINY);
});

test('a file goes into a folder and comes out again with its bytes and its mode, while commands run', async () => {
  const pushed = shell.ok('drover instance push web a*.bin /srv');
  let isPushing = true;
  void pushed.finally(() => (isPushing = false)).catch(() => undefined);
  while (isPushing) expect(await Promise.all([inGuest('echo a'), inGuest('echo b')])).toEqual(['a', 'b']);
  await pushed;
  expect(await inGuest('cd /srv; ls -A; stat -c %a *; cat * | md5sum')).toBe(`a $b'.bin\n750\n${md5}  -`);

  await shell.ok(`mkdir out; drover instance pull web "/srv/a \\$b'.bin" out`);
  const copy = join(cluster.scratch, 'out', "a $b'.bin");
  expect(readdirSync(join(cluster.scratch, 'out'))).toEqual(["a $b'.bin"]);
  expect([readFileSync(copy).equals(bytes), statSync(copy).mode & 0o777]).toEqual([true, 0o750]);
});

test('a push through a link replaces the file behind it, which keeps its owner and its mode', async () => {
  await inGuest('echo old >/opt/real; chown 7:8 /opt/real; chmod 640 /opt/real; ln -s real /opt/link');
  const answer = await cluster.api.ok('PUT', files({ path: '/opt/link' }), 'new');
  expect(answer).toEqual({ path: '/opt/real', sizeBytes: 3, mode: '640' });
  expect(await inGuest('stat -c "%u:%g %a" /opt/real; readlink /opt/link')).toBe('7:8 640\nreal');
  expect(await cluster.api.get(files({ path: '/opt/link' }))).toBe('new');
  expect(await cluster.api.get(files({ path: '/proc/sys/kernel/hostname' }))).toBe('web\n');
});

test.each([
  ['PUT', '/dev/null', 409, 'not a plain file'],
  ['PUT', '/no/such', 409, 'no folder /no'],
  ['PUT', '/opt', 409, 'is a folder'],
  ['PUT', 'relative', 400, 'absolute path'],
  ['GET', '/dev/zero', 409, 'not a plain file'],
  ['GET', '/missing', 409, 'No such file'],
])('%s of %s is refused with the cause', async (method, path, status, cause) => {
  const { body } = await cluster.api.send(method, files({ path }), method === 'PUT' ? 'text' : undefined);
  expect(body).toMatchObject({ status, detail: expect.stringContaining(cause) });
});

test("exec takes input of any bytes when asked to, and otherwise leaves a loop's input alone", async () => {
  const script = `drover instance exec web -i -- sh -c 'md5sum; ls -A /tmp' <a*.bin
    printf '\\0\\377' | drover instance exec web -i -- cat | od -An -tx1
    printf '1\\n2\\n' | while read -r n; do [ $n = 2 ] || drover instance exec web -- cat; echo $n; done`;
  expect(await shell.ok(script)).toBe(`${md5}  -\n 00 ff\n1\n2`);
  const exec = (more: object) => cluster.api.send('POST', '/v1/instances/web/exec', { command: ['cat'], ...more });
  expect((await exec({ stdin: 'café\n' })).body.stdout).toBe('café\n');
  expect((await exec({ stdin: '%%', encoding: 'base64' })).body).toMatchObject({ status: 400, field: 'stdin' });
  expect((await exec({ stdin: 'x'.repeat(2 ** 23 + 1) })).body).toMatchObject({ status: 413, field: 'stdin' });
});

test('a guest that panics is restarted, one that hangs without autostart is stopped, and why says which', async () => {
  const boot = await bootOf(cluster, 'web');
  await inGuest('(sleep 0.5; echo c >/proc/sysrq-trigger) >/dev/null 2>&1 &');
  await eventually(async () => expect(await cluster.api.history('web')).toContain('failed'));
  await cluster.api.reaches('web', 'running');
  expect(await bootOf(cluster, 'web')).not.toBe(boot);

  await cluster.api.patch('/v1/instances/web', { autostart: false });
  await inGuest('killall -KILL watchdog; sleep 0.1; watchdog -T 3 -t 1000 /dev/watchdog');
  expect(await cluster.api.reaches('web', 'stopped')).toMatchObject({ reasonCode: 'guest-hung' });
  expect(await shell.ok('drover instance why web')).toMatch(
    /its kernel panicked on local-1; starting it again after 1 s.*it hung, and its watchdog fired on local-1/s,
  );
});
