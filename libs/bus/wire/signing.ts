// NATS's clients sign in JavaScript, which takes tens of milliseconds for each connection and each login that is made.
// Their key library lets another Ed25519 be put in its place, and Node's own takes a fraction of one.
import { createPrivateKey, createPublicKey, type KeyObject, sign, verify } from 'node:crypto';
import 'nkeys.js';
import { getEd25519Helper, setEd25519Helper } from 'nkeys.js/lib/helper';

const KEY_BYTES = 32;
const PKCS8_PREFIX = Buffer.from('302e020100300506032b657004220420', 'hex');

const base64Of = (bytes: Uint8Array): string => Buffer.from(bytes).toString('base64url');

function publicKeyOf(seed: Uint8Array): Buffer {
  const key = createPrivateKey({ key: Buffer.concat([PKCS8_PREFIX, seed]), format: 'der', type: 'pkcs8' });
  return Buffer.from(createPublicKey(key).export({ format: 'jwk' }).x ?? '', 'base64url');
}

/** A secret key is its seed and then its public key. As a JWK it is read in a fraction of the time that DER takes. */
function privateKeyOf(secret: Uint8Array): KeyObject {
  const [d, x] = [secret.subarray(0, KEY_BYTES), secret.subarray(KEY_BYTES)].map(base64Of);
  return createPrivateKey({ key: { kty: 'OKP', crv: 'Ed25519', d, x }, format: 'jwk' });
}

export function signNatively(): void {
  setEd25519Helper({
    ...getEd25519Helper(),
    fromSeed(seed: Uint8Array) {
      const publicKey = publicKeyOf(seed);
      return { publicKey, secretKey: Buffer.concat([seed, publicKey]) };
    },
    sign: (data: Uint8Array, secret: Uint8Array) => sign(null, data, privateKeyOf(secret)),
    verify: (data: Uint8Array, signature: Uint8Array, publicKey: Uint8Array) =>
      verify(null, data, { key: { kty: 'OKP', crv: 'Ed25519', x: base64Of(publicKey) }, format: 'jwk' }, signature),
  });
}
