// TLS between two ends that share a key, and have no certificates.
import { hash } from 'node:crypto';
import type { ConnectionOptions } from 'node:tls';

/** TLS 1.3 mixes a fresh secret into a pre-shared key. A key that is given by callback works only with SHA-256. */
export const KEYED_TLS = { minVersion: 'TLSv1.3', ciphers: 'TLS_AES_128_GCM_SHA256' } as const;

/** It travels in the clear, and tells the server which key to use. */
export const identityOf = (key: string): string => hash('sha256', `drover offer ${key}`);

/** `key` is in hex. No authority is trusted, so a certificate cannot stand in for it. */
export const keyedTlsClient = (key: string, identity: string): ConnectionOptions => ({
  ...KEYED_TLS,
  pskCallback: () => ({ psk: Buffer.from(key, 'hex'), identity }),
  ca: [],
  rejectUnauthorized: true,
  checkServerIdentity: () => undefined,
});
