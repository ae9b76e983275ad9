import { randomFillSync } from 'node:crypto';

const ID_BYTES = 10;

/** Asking the system for each id would cost more than deciding the command that needs it. */
const pool = Buffer.alloc(ID_BYTES * 1024);
let used = pool.length;

/** 78 random bits, in hex. It begins with a letter, so that no spreadsheet or YAML file takes it for a number. */
export function newId(): string {
  if (used === pool.length) {
    randomFillSync(pool);
    used = 0;
  }
  pool.writeUInt8(pool.readUInt8(used) | 0xa0, used);
  return pool.toString('hex', used, (used += ID_BYTES));
}
