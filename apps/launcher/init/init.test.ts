import { execFileSync } from 'node:child_process';
import { createPrivateKey, X509Certificate } from 'node:crypto';
import { cpSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseEnv } from 'node:util';
import { readBacking, readGateway } from '../environment';
import { init, type InitOptions } from '.';

const scratch = mkdtempSync(join(tmpdir(), 'drover-init-'));
let folders = 0;
let dir: string;

beforeEach(() => (dir = join(scratch, `a $b & #c "d" 100% ${folders++}`)));
afterAll(() => rmSync(scratch, { recursive: true }));

const read = (name: string) => readFileSync(join(dir, name), 'utf8');
const readAll = () =>
  Object.fromEntries(
    readdirSync(dir)
      .filter((name) => name !== 'lock')
      .map((name) => [name, read(name)]),
  );
/** Signing NATS's keys is slow in Jest's sandbox, so most tests start from a copy. */
const made = join(scratch, 'made');
beforeAll(() => init({ dir: made, names: ['old'] }));
const copyMade = () => cpSync(made, dir, { recursive: true });

const THREE = { names: ['C1.example', '10.0.0.2', 'fd00::3'], aliases: ['front.example'], sharedDir: '/srv/drover' };

test('a shell and Node read the same settings, which a service accepts, from private files', async () => {
  await init({ dir, ...THREE });
  const env: any = parseEnv(read('drover.env'));
  const inShell = execFileSync('sh', ['-ac', '. ./drover.env; env'], { cwd: dir, encoding: 'utf8' }).split('\n');
  expect(inShell).toEqual(expect.arrayContaining(Object.entries(env).map(([name, value]) => `${name}=${value}`)));
  expect(readBacking(env).nats.url).toBe('tls://c1.example:4222,tls://10.0.0.2:4222,tls://[fd00::3]:4222');
  expect(readGateway(env)).toMatchObject({ adminToken: read('admin-token').trim(), tls: { ca: read('ca.pem') } });
  const { searchParams, password } = new URL(env.DROVER_DATABASE_URL);
  expect(Object.fromEntries(searchParams)).toEqual({ sslmode: 'verify-full', sslrootcert: join(dir, 'ca.pem') });
  expect(password).toBe(read('postgres-password').trim());
  expect(new Set(readdirSync(dir).map((name) => statSync(join(dir, name)).mode & 0o777))).toEqual(new Set([0o600]));
});

test('a service that cannot read the authority of Postgres names the variable', () => {
  copyMade();
  const env = read('drover.env').replaceAll('/made/ca.pem', '/absent.pem');
  expect(() => readBacking({ ...parseEnv(env) })).toThrow(/sslrootcert of DROVER_DATABASE_URL .*cannot be read/);
});

test('run again with no flags, it changes the certificate alone, for the same names and key', async () => {
  await init({ dir, ...THREE });
  const before = readAll();
  expect((await init({ dir })).made).toEqual([]);
  expect(readAll()).toEqual({ ...before, 'server.pem': expect.not.stringContaining(before['server.pem']) });
  const cert = new X509Certificate(read('server.pem'));
  expect(cert.subjectAltName).toBe(new X509Certificate(before['server.pem']).subjectAltName);
  expect([cert.checkHost('front.example'), cert.checkIP('fd00::3')]).toEqual(['front.example', 'fd00::3']);
  expect(cert.checkPrivateKey(createPrivateKey(read('server.key')))).toBe(true);
  expect(cert.verify(new X509Certificate(read('ca.pem')).publicKey)).toBe(true);
});

test("the authority's key can be kept apart, where a renewal finds it", async () => {
  const caKey = join(scratch, 'apart.key');
  expect((await init({ dir, names: ['a'], caKey })).made).toContain(caKey);
  expect(Object.values(readAll())).not.toContain(readFileSync(caKey, 'utf8'));
  await init({ dir });
  expect(new X509Certificate(read('ca.pem')).checkPrivateKey(createPrivateKey(readFileSync(caKey)))).toBe(true);
});

test('other names replace the old ones, and a deleted token is made anew', async () => {
  copyMade();
  const before = readAll();
  rmSync(join(dir, 'admin-token'));
  expect((await init({ dir, names: ['new'], database: 'new' })).made).toEqual(['admin-token', 'nats-new.conf']);
  expect(existsSync(join(dir, 'nats-old.conf'))).toBe(false);
  expect(read('drover.env')).not.toContain(before['admin-token'].trim());
  expect(read('nats-keys.json')).toBe(before['nats-keys.json']);
});

test.each<[Partial<InitOptions>, RegExp]>([
  [{}, /--name is needed/],
  [{ names: ['a', 'b', 'A'] }, /one --name or at least three/],
  [{ names: ['a', 'b', 'c'] }, /need --shared-dir/],
  [{ names: ['a'], sharedDir: "/srv/o'clock" }, /has a quote/],
  [{ names: ['a'], dataDir: '/srv/a\nb' }, /control character/],
])('%j is refused before anything is written', async (options, message) => {
  await expect(init({ dir, ...options })).rejects.toThrow(message);
  expect(existsSync(dir)).toBe(false);
});

test.each([
  ['ca.key', null],
  ['ca.pem', null],
  ['ca.key', 'rubbish'],
  ['server.key', 'rubbish'],
  ['nats-keys.json', '{}'],
  ['admin-token', 'short'],
  ['postgres-password', "it's long enough, but has a quote"],
])('with %s as %j it names the file, and replaces nothing', async (name, content) => {
  copyMade();
  if (content === null) rmSync(join(dir, name));
  else writeFileSync(join(dir, name), content);
  const before = readAll();
  await expect(init({ dir })).rejects.toThrow(join(dir, name));
  expect(readAll()).toEqual(before);
});
