// The secrets of `drover init`. Each is made if its file is missing, and is never replaced.
import { createPrivateKey } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { type Certificate, createAuthority } from '#libs/certificates';
import { createNatsKeys, type NatsKeys, natsKeysSchema } from '#libs/nats-keys';
import { Failure, writeFileDurably } from '#libs/runtime';
import { keptOrNew, newPassword, passwordSchema } from '../backing/access';
import { type NamedFile, readNamed, readServerCertificate } from '../own-certificate';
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

const fileIn = (dir: string, name: string): NamedFile => ({ path: join(dir, name), namedBy: join(dir, name) });

async function authorityIn(dir: string, keyPath: string): Promise<Certificate> {
  const [cert, key] = [fileIn(dir, FILES.caCert), { path: keyPath, namedBy: keyPath }];
  const missing = [cert, key].filter(({ path }) => !existsSync(path));
  const [lost] = missing;
  if (!lost) return readServerCertificate(cert, key, undefined);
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
  const file = fileIn(dir, name);
  if (!existsSync(file.path)) await writeFileDurably(file.path, `${newPassword()}\n`);
  return readNamed(file, 'a file with one line of at least 16 letters, digits, "_" and "-"', (text) =>
    passwordSchema.min(16).parse(text.trim()),
  );
}

function serverKeyIn(dir: string): string | undefined {
  const file = fileIn(dir, FILES.key);
  if (!existsSync(file.path)) return undefined;
  return readNamed(file, 'a private key in PEM, with no passphrase', (text) =>
    createPrivateKey(text).export({ type: 'pkcs8', format: 'pem' }).toString(),
  );
}

export const keysIn = async (dir: string, caKey: string): Promise<Keys> => ({
  authority: await authorityIn(dir, caKey),
  serverKey: serverKeyIn(dir),
  nats: await keptOrNew(join(dir, FILES.natsKeys), natsKeysSchema, createNatsKeys),
  routePassword: await passwordIn(dir, FILES.routePassword),
  adminToken: await passwordIn(dir, FILES.adminToken),
  postgresPassword: await passwordIn(dir, FILES.postgresPassword),
});
