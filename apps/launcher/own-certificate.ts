import { createPrivateKey, X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { Failure, messageOf } from '#libs/runtime';

/** A file, and the flag or variable that named it. */
export type NamedFile = Readonly<{ path: string; namedBy: string }>;

export type ServerCertificate = Readonly<{ cert: string; key: string; ca?: string }>;

export const fileAt = (path: string): NamedFile => ({ path, namedBy: path });

export function readNamed<T>({ path, namedBy }: NamedFile, expected: string, read: (text: string) => T): T {
  let text: string;
  try {
    text = new TextDecoder().decode(readFileSync(path));
  } catch (error) {
    throw new Failure(`${namedBy} names a file that cannot be read (${messageOf(error).replace(/,.*/s, '')}).`);
  }
  try {
    return read(text.replaceAll('\r\n', '\n'));
  } catch {
    throw new Failure(`${namedBy} must name ${expected}.`);
  }
}

export const readCertificate = (file: NamedFile): string =>
  readNamed(file, 'a certificate in PEM', (text) => {
    // It throws if there is none.
    new X509Certificate(text).toString();
    return text;
  });

export const readPrivateKey = (file: NamedFile): string =>
  readNamed(file, 'a private key in PEM, with no passphrase', (text) =>
    createPrivateKey(text).export({ type: 'pkcs8', format: 'pem' }).toString(),
  );

/** What would otherwise show only as a failed handshake on some other machine. */
export function readServerCertificate(certFile: NamedFile, keyFile: NamedFile, ca?: string): ServerCertificate {
  const cert = readCertificate(certFile);
  const key = readPrivateKey(keyFile);
  const leaf = new X509Certificate(cert);
  if (!leaf.checkPrivateKey(createPrivateKey(key)))
    throw new Failure(`${keyFile.namedBy} is not the key of ${certFile.namedBy}.`);
  if (Date.parse(leaf.validTo) < Date.now()) throw new Failure(`${certFile.namedBy} expired on ${leaf.validTo}.`);
  return { cert, key, ca };
}
