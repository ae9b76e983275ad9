// Every blob, and every file but `config`, is named by the SHA-256 of its content.
import { hash } from 'node:crypto';
import { z } from 'zod';

export const ID_BYTES = 32;

const ID = /^[0-9a-f]{64}$/;

export const isId = (text: string): boolean => ID.test(text);
export const idSchema = z.string().regex(ID);
export const idOf = (content: Uint8Array): string => hash('sha256', content);

/** Long lists of ids are kept as bytes, one after another. */
export const idAt = (ids: Buffer, number: number): Buffer => ids.subarray(number * ID_BYTES, (number + 1) * ID_BYTES);

export type Folder = 'data' | 'index' | 'keys' | 'locks' | 'snapshots';

export const packPath = (id: string): string => `data/${id.slice(0, 2)}/${id}`;
