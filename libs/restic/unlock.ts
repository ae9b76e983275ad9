// From a password to a repository's key. Each file in keys/ holds that key, sealed with one that scrypt derives.
import { scrypt } from 'node:crypto';
import { z } from 'zod';
import { Failure, parseJson } from '#libs/runtime';
import type { Backend } from './backends';
import { type Key, KEY_BYTES, unsealInPlace } from './format/cipher';
import { idSchema } from './format/names';

export type Unlocked = Readonly<{ id: string; key: Key }>;

const MAX_KEY_FILES = 20;
const MAX_SCRYPT_BYTES = 256 << 20;

const bytesSchema = z.base64().transform((text) => Buffer.from(text, 'base64'));
const exactly = (length: number): typeof bytesSchema => bytesSchema.refine((bytes) => bytes.length === length);

// Nothing vouches for a key file before scrypt has run, so what it may ask for is bounded.
const keyFileSchema = z
  .object({
    kdf: z.literal('scrypt'),
    N: z.int().min(2),
    r: z.int().min(1),
    p: z.int().min(1).max(256),
    salt: bytesSchema,
    data: bytesSchema,
  })
  .refine(({ N, r, p }) => Number.isInteger(Math.log2(N)) && 128 * r * (N + p + 2) <= MAX_SCRYPT_BYTES);
const masterKeySchema = z.object({ encrypt: exactly(32), mac: z.object({ k: exactly(16), r: exactly(16) }) });
const configSchema = z.object({ version: z.int(), id: idSchema });

const jsonOf = (bytes: Buffer | undefined): unknown => bytes && parseJson(bytes.toString());

async function openKeyFile(bytes: Buffer | undefined, password: string): Promise<Key | undefined> {
  const file = keyFileSchema.safeParse(jsonOf(bytes));
  if (!file.success) return undefined;
  const { N, r, p, salt, data } = file.data;
  const derived = await new Promise<Key>((resolve, reject) =>
    scrypt(password, salt, KEY_BYTES, { N, r, p, maxmem: MAX_SCRYPT_BYTES }, (error, key) =>
      error ? reject(error) : resolve(key),
    ),
  );
  const master = masterKeySchema.safeParse(jsonOf(unsealInPlace(derived, data))).data;
  // A small Buffer shares its memory with others, all of which would be copied to each thread.
  return master && Uint8Array.from(Buffer.concat([master.encrypt, master.mac.k, master.mac.r]));
}

/** `config` is the content of that file, and `url` is for messages. It takes about half a second. */
export async function unlock(backend: Backend, url: string, config: Buffer, password: string): Promise<Unlocked> {
  const files = await backend.list('keys');
  if (files.length === 0) throw new Failure(`${url} has a file named config, but is no repository: it has no keys.`);
  for (const file of files.slice(0, MAX_KEY_FILES)) {
    const key = await openKeyFile(await backend.load(`keys/${file}`), password);
    if (!key) continue;
    const parsed = configSchema.safeParse(jsonOf(unsealInPlace(key, Buffer.from(config))));
    if (!parsed.success) throw new Failure(`The file config of the store ${url} is damaged.`);
    const { version, id } = parsed.data;
    if (version === 2) return { id, key };
    const advice = version === 1 ? ' Run `restic migrate upgrade_repo_v2` on it.' : '';
    throw new Failure(`The repository at ${url} has format ${version}, and drover needs format 2.${advice}`);
  }
  throw new Failure(`The key is wrong for the repository at ${url}.`);
}
