import { execFileSync } from 'node:child_process';
import { generateKeyPairSync } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseSshKeys, readSshKeys } from './ssh-keys';

const dir = mkdtempSync(join(tmpdir(), 'drover-keys-'));
afterAll(() => rmSync(dir, { recursive: true }));

const keygen = (...args: string[]) => execFileSync('ssh-keygen', args, { encoding: 'utf8' });

function makeKey(type: string): string {
  keygen('-q', '-t', type, '-N', '', '-C', 'zoë@lab', '-f', join(dir, type));
  return readFileSync(join(dir, `${type}.pub`), 'utf8').trim();
}

const [ed25519, ecdsa, rsa] = ['ed25519', 'ecdsa', 'rsa'].map(makeKey) as [string, string, string];
const secret = readFileSync(join(dir, 'ed25519'), 'utf8');
const list = `# the team\n${ed25519}\n\n${ecdsa}\n${rsa}\n`;
const parse = (text: string) => parseSshKeys(Buffer.from(text), 'keys');

test.each([
  ['as ssh-keygen writes it', Buffer.from(list)],
  ['with CRLF and a byte order mark', Buffer.from(`\uFEFF${list.replaceAll('\n', '\r\n')}`)],
  ["from PowerShell's >", Buffer.from(`\uFEFF${list}`, 'utf16le')],
  ['in UTF-16 with no mark', Buffer.from(list, 'utf16le').swap16()],
  ['in Latin-1', Buffer.from(list, 'latin1')],
  ['indented, with tabs and no last newline', Buffer.from(list.replaceAll(' ', '\t').replace(/^/gm, '  ').trimEnd())],
  ['pasted from a web page', Buffer.from(list.replaceAll(' ', '\u00a0').replaceAll('\n', '\u200b\n'))],
])('a list of keys is read %s', (_how, bytes) => {
  expect(parseSshKeys(bytes, 'keys')).toEqual([ed25519, ecdsa, rsa]);
});

test("PuTTYgen's format is converted", () => {
  const armoured = keygen('-e', '-f', join(dir, 'rsa.pub')).replace(/Comment: .*/, 'Comment: "zoë@\\\nlab"');
  expect(parse(`${armoured.replaceAll('\n', '\r\n')}${ed25519}`)).toEqual([rsa, ed25519]);
});

test.each([
  ['# nobody yet\n', 'it holds no key'],
  [`${ed25519}\npassword=hunter2`, 'line 2 is not a public key'],
  [`from="10.0.0.1" ${ed25519}`, 'line 1 has options'],
  [`${rsa.slice(0, 80)}\n${rsa.slice(80)}`, 'line 1 has a key that is cut short'],
  [ed25519.replace('ssh-ed25519', 'ssh-rsa'), 'damaged'],
  [ed25519 + ecdsa, 'holds two keys'],
  [generateKeyPairSync('ed25519').publicKey.export({ type: 'spki', format: 'pem' }).toString(), 'ssh-keygen -i'],
])('a bad file (%#) is refused with its cause', (text, cause) => {
  expect(() => parse(text)).toThrow(cause);
});

test('a private key is refused and not shown, however it is given', async () => {
  const [utf16, putty] = [join(dir, 'utf16'), join(dir, 'key.ppk')];
  writeFileSync(utf16, `\uFEFF${ed25519}\n${secret}`, 'utf16le');
  writeFileSync(putty, 'PuTTY-User-Key-File-3: ssh-ed25519\n');
  for (const given of [join(dir, 'ed25519'), utf16, putty, secret]) {
    const { message } = await readSshKeys([given]).catch((error) => error);
    expect(message).toContain('it holds a private key');
    expect(message).not.toContain(secret.split('\n')[2]);
  }
});

test('a key may be given as text, and counts once', async () => {
  expect(await readSshKeys([join(dir, 'rsa.pub'), ed25519, rsa])).toEqual([rsa, ed25519]);
});
