// The secrets of `drover init`. Each is made if its file is missing, and is never replaced.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { type Certificate, createAuthority } from '#libs/certificates';
import { createNatsKeys, type NatsKeys, natsKeysSchema } from '#libs/nats-keys';
import { Failure, writeFileDurably } from '#libs/runtime';
import { keptOrNew, newPassword, passwordSchema } from '../backing/access';
import { fileAt, readNamed, readPrivateKey, readServerCertificate } from '../own-certificate';
import { FILES } from './site';

export type Keys = Readonly<{
  authority: Certificate;
  /** Absent until a certificate has been issued. */
  serverKey: string | undefined;
  nats: NatsKeys;
  routePassword: string;
  adminToken: string;
  postgresPassword: string;
}>;

async function authorityIn(dir: string, keyPath: string): Promise<Certificate> {
  const [cert, key] = [fileAt(join(dir, FILES.caCert)), fileAt(keyPath)];
  const missing = [cert, key].filter(({ path }) => !existsSync(path));
  const [lost] = missing;
  if (!lost) return readServerCertificate(cert, key);
  if (missing.length === 1 || existsSync(join(dir, FILES.cert)))
    throw new Failure(
      `${lost.path} is missing. Put it back: with a new authority, every host would have to join again.`,
    );
  const authority = await createAuthority();
  await writeFileDurably(key.path, authority.key);
  await writeFileDurably(cert.path, authority.cert);
  return authority;
}

async function passwordIn(dir: string, name: string): Promise<string> {
  const file = fileAt(join(dir, name));
  if (!existsSync(file.path)) await writeFileDurably(file.path, `${newPassword()}\n`);
  return readNamed(file, 'a file with one line of at least 16 letters, digits, "_" and "-"', (text) =>
    passwordSchema.min(16).parse(text.trim()),
  );
}

export const keysIn = async (dir: string, caKey: string): Promise<Keys> => ({
  authority: await authorityIn(dir, caKey),
  serverKey: existsSync(join(dir, FILES.key)) ? readPrivateKey(fileAt(join(dir, FILES.key))) : undefined,
  nats: await keptOrNew(join(dir, FILES.natsKeys), natsKeysSchema, createNatsKeys),
  routePassword: await passwordIn(dir, FILES.routePassword),
  adminToken: await passwordIn(dir, FILES.adminToken),
  postgresPassword: await passwordIn(dir, FILES.postgresPassword),
});
