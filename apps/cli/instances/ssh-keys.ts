// Public keys, from .pub and authorized_keys files and PuTTYgen's exports. A damaged key would boot a guest that nobody
// can log in to, so each is checked here. The file may be a secret named by mistake, so no message quotes it.
import { decodeText } from '#libs/document';
import { Failure } from '#libs/runtime';
import { readUpTo } from '../core/input';

const MAX_FILE_BYTES = 256 * 1024;
/** In characters, of which each may count twice toward the API's limit of 256. */
const MAX_COMMENT = 128;

const PRIVATE_KEY = /BEGIN [A-Z\d ]*PRIVATE KEY|PuTTY-User-Key-File|SSH PRIVATE KEY FILE/;
const KEY = /((?:ssh|ecdsa|sk)-[\w@.-]+) (AAAA[A-Za-z\d+/]*=*)/;
/** RFC 4716. */
const ARMOURED_KEY = /^---- BEGIN SSH2 PUBLIC KEY ----\n(.*?)\n---- END SSH2 PUBLIC KEY ----$/gms;

/** How many fields a key of each type has, counting the type itself. */
const FIELD_COUNTS: readonly (readonly [type: RegExp, count: number])[] = [
  [/^ssh-dss$/, 5],
  [/^sk-ecdsa-/, 4],
  [/^(ssh-rsa$|ecdsa-|sk-)/, 3],
];

/** Each of `given` is a path, or the text of a key. */
export async function readSshKeys(given: readonly string[]): Promise<string[]> {
  const keys: string[] = [];
  for (const source of given) {
    if (PRIVATE_KEY.test(source) || KEY.test(source)) {
      keys.push(...parseSshKeys(Buffer.from(source), 'the value of --ssh-key'));
      continue;
    }
    const bytes = await readUpTo(source, MAX_FILE_BYTES);
    if (!bytes) throw unusable(source, 'it is too large to be a list of keys');
    keys.push(...parseSshKeys(bytes, source));
  }
  return [...new Map(keys.map((key) => [key.split(' ')[1], key])).values()];
}

export function parseSshKeys(bytes: Buffer, source: string): string[] {
  // Only a comment can be in a legacy encoding, so a wrong guess at which one does no harm.
  const text = decodeText(bytes) ?? bytes.toString('latin1');
  if (PRIVATE_KEY.test(text)) {
    throw unusable(source, 'it holds a private key, which was not sent. Give the public one, whose name ends in .pub');
  }
  if (/BEGIN (RSA )?PUBLIC KEY/.test(text)) {
    throw unusable(source, 'it is in PEM format. Convert it with `ssh-keygen -i -m PKCS8 -f FILE`');
  }
  const keys = linesOf(text).flatMap((line, index) => {
    if (line === '' || line.startsWith('#')) return [];
    const fault = faultOf(line);
    if (fault) throw unusable(source, `line ${index + 1} ${fault}`);
    const [type, blob, ...words] = line.split(' ');
    return [type, blob, Array.from(words.join(' ')).slice(0, MAX_COMMENT).join('')].join(' ').trim();
  });
  if (keys.length === 0) throw unusable(source, 'it holds no key');
  return keys;
}

/** With plain single spaces and no invisible marks, and each armoured key on the line where it began. */
function linesOf(text: string): string[] {
  const lines = text.split(/\r*\n|\r/).map((line) => line.replace(/\p{Cf}/gu, '').replace(/[\s\p{Cc}]+/gu, ' '));
  return lines
    .map((line) => line.trim())
    .join('\n')
    .replace(ARMOURED_KEY, (whole, inside: string) => unarmoured(inside) + whole.replace(/[^\n]/g, ''))
    .split('\n');
}

function unarmoured(inside: string): string {
  const lines = inside.replaceAll('\\\n', '').split('\n');
  const blob = lines.filter((line) => !line.includes(':')).join('');
  const comment = /^Comment: "?(.*?)"?$/im.exec(lines.join('\n'))?.[1] ?? '';
  return `${fieldsOf(blob)?.[0]?.toString() ?? 'ssh-unknown'} ${blob} ${comment}`.trim();
}

function faultOf(line: string): string | undefined {
  const match = KEY.exec(line);
  if (!match) return 'is not a public key, such as "ssh-ed25519 AAAA... comment"';
  const [whole, type = '', blob = ''] = match;
  // Options such as from= and command= restrict a key, so to drop them would grant more than was meant.
  if (match.index > 0) return 'has options or other text before its key. Remove that, or set the key in --user-data';
  if (type.includes('-cert-')) return 'is a certificate. Give the key that it certifies';
  const comment = line.slice(whole.length);
  if (KEY.test(comment)) return 'holds two keys. Put each on a line of its own';
  const fields = fieldsOf(blob);
  const count = FIELD_COUNTS.find(([pattern]) => pattern.test(type))?.[1] ?? 2;
  const intact = fields?.[0]?.toString() === type && fields.length >= count && /^( |$)/.test(comment);
  return intact ? undefined : 'has a key that is cut short or damaged. A key must be whole, on one line';
}

/** A key is a run of fields, each after its length (RFC 4253). Gives `undefined` unless they fill it exactly. */
function fieldsOf(blob: string): Buffer[] | undefined {
  let rest = Buffer.from(blob, 'base64');
  if (rest.toString('base64') !== blob) return undefined;
  const fields: Buffer[] = [];
  while (rest.length > 0) {
    const end = rest.length < 4 ? Infinity : 4 + rest.readUInt32BE();
    if (end > rest.length) return undefined;
    fields.push(rest.subarray(4, end));
    rest = rest.subarray(end);
  }
  return fields;
}

const unusable = (source: string, cause: string): Failure =>
  new Failure(`Cannot take SSH keys from ${source}: ${cause}.`);
