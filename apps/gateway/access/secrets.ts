import { hash, randomBytes } from 'node:crypto';

export const newSecret = (): string => randomBytes(32).toString('base64url');

/** Secrets are compared by their hashes, so the time that a comparison takes gives nothing away. */
export const hashOf = (text: string): string => hash('sha256', text, 'base64url');
