// A link ends up in a browser's history, so it carries a ticket and not a token. A ticket is the token, sealed with its
// expiry under a key that every gateway can derive. So any of them can redeem it, and nothing is stored.
import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from 'node:crypto';
import { TICKET_PREFIX } from '#libs/contract';

export const TICKET_LIFE_MS = 5 * 60_000;

const CIPHER = 'aes-256-gcm';
const [NONCE_BYTES, TAG_BYTES] = [12, 16];

const keyFrom = (secret: string): Buffer => Buffer.from(hkdfSync('sha256', secret, '', 'drover tickets', 32));

export function ticketFor(token: string, expiresAt: number, secret: string): string {
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv(CIPHER, keyFrom(secret), nonce);
  const sealed = Buffer.concat([cipher.update(`${expiresAt} ${token}`), cipher.final()]);
  return TICKET_PREFIX + Buffer.concat([nonce, cipher.getAuthTag(), sealed]).toString('base64url');
}

/** Nothing, for a ticket that has expired or is not this cluster's. */
export function tokenIn(ticket: string, now: number, secret: string): string | undefined {
  const [expiresAt, token] = unseal(Buffer.from(ticket.slice(TICKET_PREFIX.length), 'base64url'), secret).split(' ');
  return now < Number(expiresAt) ? token : undefined;
}

function unseal(bytes: Buffer, secret: string): string {
  try {
    const nonce = bytes.subarray(0, NONCE_BYTES);
    const decipher = createDecipheriv(CIPHER, keyFrom(secret), nonce, { authTagLength: TAG_BYTES });
    decipher.setAuthTag(bytes.subarray(NONCE_BYTES, NONCE_BYTES + TAG_BYTES));
    return Buffer.concat([decipher.update(bytes.subarray(NONCE_BYTES + TAG_BYTES)), decipher.final()]).toString();
  } catch {
    return '';
  }
}
