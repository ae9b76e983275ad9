// Bytes that compress well, as text that fits in a message.
import { gunzipSync, gzipSync } from 'node:zlib';

export const pack = (bytes: Buffer): string => gzipSync(bytes).toString('base64');

/** Throws rather than give more than `maxBytes`. */
export const unpack = (text: string, maxBytes: number): Buffer =>
  gunzipSync(Buffer.from(text, 'base64'), { maxOutputLength: maxBytes });
