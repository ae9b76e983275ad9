import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { loginFromEnv, readKeyFile, readLoginFile } from './secret-files';

const folder = mkdtempSync(join(tmpdir(), 'drover-secrets-'));

afterAll(() => rmSync(folder, { recursive: true }));

function fileOf(content: string | Buffer): string {
  const path = join(folder, 'file');
  writeFileSync(path, content);
  return path;
}

const utf16 = (text: string): Buffer => Buffer.from(`\ufeff${text}`, 'utf16le');

test.each([
  ['a # b'],
  ['\ufeffa # b\r\n'],
  ['\n \u00a0a # b\t\u0085\n\n'],
  [utf16('a # b\r\n')],
  [utf16('a # b').swap16()],
])('a key loses only its byte order mark and the white space around it (%#)', async (content) =>
  expect(await readKeyFile(fileOf(content))).toBe('a # b'),
);

test.each([
  [' \n', 'it is empty'],
  ['# vault\nhunter2\n', 'several lines'],
  [Buffer.from('caf\xe9', 'latin1'), 'not UTF-8'],
])('a key file that is unclear is refused (%#)', (content, cause) =>
  expect(readKeyFile(fileOf(content))).rejects.toThrow(cause),
);

const LOGIN = { accessKeyId: 'ID', secretAccessKey: 's/e+c#r=' };
const own = 'aws_access_key_id = ID\naws_secret_access_key = s/e+c#r=\n';
const other = '[other]\naws_access_key_id = X\naws_secret_access_key = Y\naws_session_token = Z\n';

test.each([
  [`${other}\n; ours\n[default]\nregion = eu-west-3\n${own}`],
  [`[profile backups]\n${own}`],
  [`export AWS_ACCESS_KEY_ID="ID" # ours\nexport AWS_SECRET_ACCESS_KEY='s/e+c#r='`],
  [utf16('AWS_ACCESS_KEY_ID=ID\r\nAWS_SECRET_ACCESS_KEY=s/e+c#r=\r\n')],
])('a login is read from either format (%#)', async (content) =>
  expect(await readLoginFile(fileOf(content), {})).toEqual(LOGIN),
);

test('AWS_PROFILE chooses among profiles, and nothing is guessed', async () => {
  const path = fileOf(`${other}[ours]\n${own}`);
  expect(await readLoginFile(path, { AWS_PROFILE: 'ours' })).toEqual(LOGIN);
  await expect(readLoginFile(path, {})).rejects.toThrow('one of other, ours');
  await expect(readLoginFile(path, { AWS_PROFILE: 'other' })).rejects.toThrow('a login that lasts');
  await expect(readLoginFile(fileOf(`${own}AWS_ACCESS_KEY_ID=2`), {})).rejects.toThrow('line 3 gives another');
  await expect(readLoginFile(fileOf('AWS_SECRET_ACCESS_KEY=a b'), {})).rejects.toThrow(/line 1 is not \w+=VALUE\.$/);
  expect(() => loginFromEnv({ AWS_ACCESS_KEY_ID: 'ID' })).toThrow('no AWS_SECRET_ACCESS_KEY');
});
