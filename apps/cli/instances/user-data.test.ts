import { gzipSync } from 'node:zlib';
import { decodeUserData } from './user-data';

const script = '#!/bin/sh\necho café\n';
const windows = script.replaceAll('\n', '\r\n');

test.each([
  ['UTF-8', Buffer.from(script)],
  ['UTF-8 with a mark and CRLF', Buffer.from(`\uFEFF${windows}`)],
  ['UTF-16 from PowerShell', Buffer.from(`\uFEFF${windows}`, 'utf16le')],
  ['big-endian UTF-16', Buffer.from(`\uFEFF${windows}`, 'utf16le').swap16()],
  ['UTF-16 with no mark', Buffer.from(script, 'utf16le')],
])('a script saved as %s reaches the guest plain', (_name, bytes) => expect(decodeUserData(bytes, 'f')).toBe(script));

test.each([
  ['save it as UTF-8', Buffer.from(script, 'latin1')],
  ['save it as UTF-8', Buffer.from('QFI\0\0')],
  ['unpack it', gzipSync(script)],
  ['larger than 64 KiB', Buffer.alloc(65_537, '#')],
])('what cannot work is refused with "%s"', (cause, bytes) => expect(() => decodeUserData(bytes, 'f')).toThrow(cause));

test("a guest would ignore a file that starts with YAML's marker or a fence, so the one goes and the other is refused", () => {
  const config = '#cloud-config\nhostname: web\n';
  expect(decodeUserData(Buffer.from(`---\n${config}`), 'f')).toBe(config);
  expect(() => decodeUserData(Buffer.from(`\`\`\`yaml\n${config}\`\`\`\n`), 'f')).toThrow('Markdown fence');
});
