import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createUser, createAccount, encodeUser, fmtCreds } from 'nats-jwt';
import { type Certificate, createAuthority, issueCertificate } from '#libs/certificates';
import { requireProgram } from '#libs/runtime';
import { choosePort } from '../../../apps/launcher/backing/ports';
import { eventually } from '../../../test/support/eventually';
import { Program, ROOT } from '../../../test/support/program';
import { connectOnce } from './connect';

const dir = mkdtempSync(join(tmpdir(), 'drover-nats-tls-'));
const programs: Program[] = [];
let authority: Certificate;

function file(name: string, content: string | Uint8Array): string {
  writeFileSync(join(dir, name), content);
  return join(dir, name);
}

function start(...command: string[]): Program {
  programs.push(new Program(command));
  return programs.at(-1)!;
}

/** Gives the port of a server on 127.0.0.1 whose certificate has just this name. */
async function serverFor(name: string): Promise<number> {
  const [{ cert, key }, port] = [await issueCertificate(authority, [name]), await choosePort()];
  const tls = ['--tls', '--tlscert', file(`${port}.pem`, cert), '--tlskey', file(`${port}.key`, key)];
  start(requireProgram('nats-server'), '-a', '127.0.0.1', '-p', String(port), ...tls);
  return port;
}

const reach = async (url: string) => (await connectOnce({ url, ca: authority.cert }, 'test')).close();

/** The example ends its first attempt with a complaint, since these servers have no JetStream. */
async function startExample(url: string): Promise<Program> {
  const user = createUser();
  const credsFile = file('creds', fmtCreds(await encodeUser('u', user, createAccount()), user));
  const cluster = { url: 'unused', token: 'unused', caFile: file('ca.pem', authority.cert), nats: { url, credsFile } };
  const settings = file(`${programs.length}.json`, JSON.stringify(cluster));
  return start(process.execPath, join(ROOT, 'examples', 'billing', 'main.mjs'), settings);
}

beforeAll(async () => void (authority = await createAuthority()));

afterAll(async () => {
  await Promise.all(programs.map((program) => program.stop('SIGKILL')));
  rmSync(dir, { recursive: true });
});

test('a server that is named by its address needs that address in its certificate, and no name', async () => {
  const port = await serverFor('127.0.0.1');
  await eventually(() => reach(`tls://127.0.0.1:${port}`));
  await expect(reach(`tls://localhost:${port}`)).rejects.toThrow();
  const example = await startExample(`tls://127.0.0.1:${port}`);
  await eventually(() => expect(example.stderr).toMatch(/^Starting again: 503/));
});

test('a certificate for localhost does not pass for an address', async () => {
  const port = await serverFor('localhost');
  await eventually(() => reach(`tls://localhost:${port}`));
  await expect(reach(`tls://127.0.0.1:${port}`)).rejects.toThrow("is not in the cert's list");
  const example = await startExample(`tls://127.0.0.1:${port}`);
  await eventually(() => expect(example.stderr).toContain("is not in the cert's list"));
});
