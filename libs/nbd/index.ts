export { NbdClient } from './client';
export type { NbdTarget } from './handshake';
export { type ReadableDisk, serveDisk } from './server';
export { ALLOCATION, dirtyBitmap, IS_DIRTY, IS_ZERO } from './wire';
