// NATS's key library signs in JavaScript, which takes tens of milliseconds for each connection and each login that is made.
// Its users take any `KeyPair`, so they are given one that signs with Node's Ed25519, in a fraction of a millisecond.
import { createPrivateKey, createPublicKey, sign } from 'node:crypto';
import { base32nopad } from '@scure/base';
import crc16 from 'crc/crc16xmodem';
import { fromSeed, type KeyPair, Prefix } from 'nkeys.js';

const KEY_BYTES = 32;
const PKCS8_PREFIX = Buffer.from('302e020100300506032b657004220420', 'hex');

/** An NKey is its kind, its bytes and a checksum, in base 32. */
function encodeKey(kind: number, ...parts: Uint8Array[]): string {
  const body = Buffer.concat([Buffer.of(kind), ...parts]);
  const sum = crc16(body);
  return base32nopad.encode(Buffer.concat([body, Buffer.of(sum & 0xff, sum >> 8)]));
}

export function keyPairOf(seed: string | Uint8Array): KeyPair {
  const pair = fromSeed(Buffer.from(seed));
  const bytes = Buffer.from(base32nopad.decode(Buffer.from(seed).toString()));
  // A seed has two bytes before its key: five bits say that it is a seed, and the next eight say of what kind.
  const kind = (bytes.readUInt16BE() >> 3) & 0xff;
  const secret = bytes.subarray(2, 2 + KEY_BYTES);
  const key = createPrivateKey({ key: Buffer.concat([PKCS8_PREFIX, secret]), format: 'der', type: 'pkcs8' });
  const publicKey = Buffer.from(createPublicKey(key).export({ format: 'jwk' }).x ?? '', 'base64url');
  return Object.assign(pair, {
    getPublicKey: () => encodeKey(kind, publicKey),
    getPrivateKey: () => Buffer.from(encodeKey(Prefix.Private, secret, publicKey)),
    sign: (data: Uint8Array) => sign(null, data, key),
  });
}
