import type { Backend } from './backend';
import { Bandwidth } from './bandwidth';
import { FolderBackend } from './folder';
import { type Address, bucketOf } from './location';
import { S3Backend } from './s3';

export type { Backend };

/** Plain data, which can be sent to a thread. */
export type Place = Address & Readonly<{ bandwidth: Bandwidth['state'] }>;

/** It does no I/O. The signal ends all that the backend does. */
export function openBackend(place: Place, signal: AbortSignal): Backend {
  const [bucket, bandwidth] = [bucketOf(place), new Bandwidth(place.bandwidth)];
  return bucket ? new S3Backend(bucket, bandwidth, signal) : new FolderBackend(place.url, bandwidth, signal);
}
