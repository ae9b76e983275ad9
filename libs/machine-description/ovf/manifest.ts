// The .mf file beside an OVF, which has a line such as `SHA256(disk1.vmdk)= 9f86...` for each file.
import { quoted, refusalAt, requireShort } from '../machine';
import { textOf } from '../text';

const HEX_LENGTHS = { sha1: 40, sha256: 64, sha512: 128 } as const;

/** As many as an archive may have files. */
const MAX_LINES = 4096;

type Algorithm = keyof typeof HEX_LENGTHS;

export type ManifestEntry = Readonly<{ name: string; algorithm: Algorithm; hex: string }>;

const isAlgorithm = (name: string): name is Algorithm => Object.hasOwn(HEX_LENGTHS, name);

export function readManifest(file: string, bytes: Buffer): ManifestEntry[] {
  const text = textOf(bytes);
  if (text === undefined) throw refusalAt({ file }, 'it is not text');
  const lines = text.trimEnd().split('\n', MAX_LINES + 1);
  if (lines.length > MAX_LINES) throw refusalAt({ file }, `it has over ${MAX_LINES} lines`);
  return lines.flatMap((line, index) => {
    requireShort(line, { file, line: index + 1 });
    if (line.trim() === '') return [];
    // OpenSSL 3 writes SHA2-256.
    const [, bits, name = '', hex = ''] = /^SHA(?:2?-)?(\d+) ?\((.+)\) ?= ?([\da-f]+)$/i.exec(line.trim()) ?? [];
    const algorithm = `sha${bits}`;
    if (isAlgorithm(algorithm) && hex.length === HEX_LENGTHS[algorithm])
      return { name, algorithm, hex: hex.toLowerCase() };
    throw refusalAt({ file, line: index + 1 }, `expected "SHA256(FILE)= HEX", or SHA1 or SHA512, not ${quoted(line)}`);
  });
}
