import { randomFillSync } from 'node:crypto';

const ID_BYTES = 10;

/** Asking the system for each id would cost more than deciding the command that needs it. */
const pool = Buffer.alloc(ID_BYTES * 1024);
let used = pool.length;

/** 80 random bits, in hex. */
export function newId(): string {
  if (used === pool.length) {
    randomFillSync(pool);
    used = 0;
  }
  return pool.toString('hex', used, (used += ID_BYTES));
}
