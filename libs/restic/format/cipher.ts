// restic's encryption: a nonce, the text under AES-256-CTR, and a Poly1305-AES tag of that ciphertext. Node.js offers
// no Poly1305 and no cipher that works in place, so this calls the OpenSSL that Node.js exports for addons.
import assert from 'node:assert';
import { createCipheriv, randomFillSync, timingSafeEqual } from 'node:crypto';
import { freeAtExit, lazily, loadLibrary, type Pointer } from '#libs/runtime';

/** 32 bytes for AES-256, then the 16 of `k` and the 16 of `r` for Poly1305-AES. */
export type Key = Uint8Array;

export const KEY_BYTES = 64;
export const NONCE_BYTES = 16;
const TAG_BYTES = 16;
export const SEAL_BYTES = NONCE_BYTES + TAG_BYTES;

const openssl = lazily(() => {
  const library = loadLibrary(null);
  const newContext: () => Pointer | null = library.func('void *EVP_CIPHER_CTX_new()');
  const aes256Ctr: () => Pointer = library.func('void *EVP_aes_256_ctr()');
  return {
    context: freeAtExit(newContext(), library.func('void EVP_CIPHER_CTX_free(void *)')),
    cipher: aes256Ctr(),
    begin: library.func('int EVP_EncryptInit_ex(void *, void *, void *, const void *, const void *)'),
    update: library.func('int EVP_EncryptUpdate(void *, void *, void *, const void *, int)'),
    mac: library.func(
      'void *EVP_Q_mac(void *, str, str, str, void *, const void *, size_t, const void *, size_t, void *, size_t, void *)',
    ),
  };
});

/** In counter mode, to encrypt and to decrypt are the same. */
function applyKeystream(key: Key, nonce: Buffer, text: Buffer): void {
  const { context, cipher, begin, update } = openssl();
  assert(key.length === KEY_BYTES && text.length < 2 ** 31);
  assert(begin(context, cipher, null, key, nonce) === 1);
  assert(text.length === 0 || update(context, text, new Int32Array(1), text, text.length) === 1);
}

function tagOf(key: Key, nonce: Buffer, text: Buffer): Buffer {
  const mask = createCipheriv('aes-128-ecb', key.subarray(32, 48), null).update(nonce);
  const once = Buffer.concat([key.subarray(48), mask]);
  const tag = Buffer.alloc(TAG_BYTES);
  assert(
    openssl().mac(null, 'POLY1305', null, null, null, once, once.length, text, text.length, tag, tag.length, null),
  );
  return tag;
}

/** The text lies in the middle of `box`, with room for the nonce before it and the tag after it. */
export function sealInPlace(key: Key, box: Buffer): void {
  assert(box.length >= SEAL_BYTES);
  const [nonce, text] = [randomFillSync(box.subarray(0, NONCE_BYTES)), box.subarray(NONCE_BYTES, -TAG_BYTES)];
  applyKeystream(key, nonce, text);
  box.set(tagOf(key, nonce, text), box.length - TAG_BYTES);
}

export function seal(key: Key, text: Buffer): Buffer {
  const box = Buffer.concat([Buffer.alloc(NONCE_BYTES), text, Buffer.alloc(TAG_BYTES)]);
  sealInPlace(key, box);
  return box;
}

/** Gives the part of `box` that now holds the text. If the tag is wrong it gives `undefined`, and changes nothing. */
export function unsealInPlace(key: Key, box: Buffer): Buffer | undefined {
  if (box.length < SEAL_BYTES) return undefined;
  const [nonce, text] = [box.subarray(0, NONCE_BYTES), box.subarray(NONCE_BYTES, -TAG_BYTES)];
  if (!timingSafeEqual(tagOf(key, nonce, text), box.subarray(-TAG_BYTES))) return undefined;
  applyKeystream(key, nonce, text);
  return text;
}
