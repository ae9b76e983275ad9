import { Failure } from '#libs/runtime';

/** Something in a store is corrupt or missing, and trying again will not help. `packs` is empty if no pack is to blame. */
export class DamagedData extends Failure {
  constructor(
    message: string,
    readonly packs: readonly string[] = [],
  ) {
    super(message);
  }
}

/** A handler that turns damage into a value, and lets every other error pass. */
export function asDamage(error: unknown): DamagedData {
  if (error instanceof DamagedData) return error;
  throw error;
}
