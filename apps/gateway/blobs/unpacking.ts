import type { UnpackOptions } from '#libs/disk-image';
import { Jail } from '#libs/jail';
import type { Lease } from './lease';

/** Zeros take no room, so a file may unpack to this much even where less is free. */
const MAX_SPARSE_BYTES = 256 * 2 ** 30;

let jail: Jail | undefined;

/** How a file from outside is opened in the folder of blobs. Its drafts go with the lease. */
export async function unpackingIn(lease: Lease, signal: AbortSignal): Promise<UnpackOptions> {
  jail ??= await Jail.open(undefined);
  const roomBytes = await lease.roomBytes();
  return {
    jail,
    signal,
    draft: () => lease.draft(),
    limits: { roomBytes, maxBytes: Math.max(roomBytes, MAX_SPARSE_BYTES) },
  };
}
