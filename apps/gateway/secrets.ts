import { createHash, randomBytes } from 'node:crypto';

export const newSecret = (): string => randomBytes(32).toString('base64url');

/** Secrets are compared by their hashes, so the time that a comparison takes gives nothing away. */
export const hashOf = (text: string): string => createHash('sha256').update(text).digest('base64url');
