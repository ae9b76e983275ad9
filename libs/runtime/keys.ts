import { randomBytes } from 'node:crypto';

/** A secret that can be typed, and passed to any program. */
export const randomKey = (): string => randomBytes(32).toString('hex');
