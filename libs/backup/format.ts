// A backup is a plain tar file of these entries, in this order:
//
//   manifest.json
//   keys/NAME                 any number
//   log/POSITION.jsonl.gz     an event on each line, from that position on
//   blobs/HEX                 by SHA-256
//   sha256                    the seal
//
// Every later format has to begin with a manifest that names its format, so that this release can say what is wrong.
import { z } from 'zod';
import { Failure, parseJson } from '#libs/runtime';

export const BACKUP_FORMAT = 1;

export const MANIFEST_ENTRY = 'manifest.json';
export const SEAL_ENTRY = 'sha256';

export const keyEntry = (name: string): string => `keys/${name}`;
export const logEntry = (position: number): string => `log/${String(position).padStart(12, '0')}.jsonl.gz`;
export const blobEntry = (hex: string): string => `blobs/${hex}`;

/** No part of it starts with a dot, so it cannot lead out of a folder. */
export const keyNameIn = (entry: string): string | undefined =>
  /^keys\/((?:\w[\w.-]{0,60}\/){0,3}\w[\w.-]{0,60})$/.exec(entry)?.[1];
export const blobHexIn = (entry: string): string | undefined => /^blobs\/([0-9a-f]{64})$/.exec(entry)?.[1];

/** Bounds the entries that are read into memory: the manifest, a key, the seal. */
export const MAX_SMALL_BYTES = 2 ** 20;
/** A chunk of the log ends with the event that takes it past this. */
export const CHUNK_BYTES = 2 ** 20;
/** Bounds a chunk, packed and unpacked. */
export const MAX_CHUNK_BYTES = 64 * 2 ** 20;

const word = z.string().regex(/^[\w.+-]{1,64}$/);

const manifestSchema = z.object({
  format: z.literal(BACKUP_FORMAT),
  release: word,
  cluster: word,
  generation: z.int().positive(),
  position: z.int().positive(),
  time: z.iso.datetime(),
});

export type Manifest = Readonly<z.infer<typeof manifestSchema>>;

/** Its message is what is wrong, and follows the name of the file. */
export class BadBackup extends Failure {}

export const damaged = (cause: string): BadBackup => new BadBackup(`is damaged: ${cause}.`);

export const newer = (cause: string): BadBackup =>
  new BadBackup(`was made by a newer drover: ${cause}. Upgrade this one.`);

export const notABackup = (): BadBackup =>
  new BadBackup('is not a drover backup, or its start is damaged. If you have compressed it, unpack it.');

/** Text from an archive, made fit for a message. */
export const quoted = (text: string): string => JSON.stringify(text.slice(0, 100));

export const encodeManifest = (manifest: Manifest): Buffer =>
  Buffer.from(`${JSON.stringify({ kind: 'drover-backup', ...manifest }, null, 2)}\n`);

export function decodeManifest(bytes: Buffer): Manifest {
  const value = parseJson(bytes.toString());
  const { data: opening } = z.object({ kind: z.literal('drover-backup'), format: z.int() }).safeParse(value);
  if (!opening) throw notABackup();
  if (opening.format > BACKUP_FORMAT) throw newer(`its format is ${opening.format}, not ${BACKUP_FORMAT}`);
  const { data: manifest, error } = manifestSchema.safeParse(value);
  if (!manifest) throw damaged(`its manifest has no valid "${error.issues[0]?.path.join('.') ?? ''}"`);
  return manifest;
}
