import type { NatsAccess } from '#libs/bus';
import type { ListenAddress } from '#libs/runtime';

export type GatewayOptions = Readonly<{
  listen: ListenAddress;
  adminToken: string;
  /** The folder of images, which all gateways must share. */
  blobsDir: string;
  /** What a host is given when it joins. */
  hostNats: NatsAccess | undefined;
  /** The address that join tokens carry. By default it is the one that the caller used. */
  publicUrl?: string | undefined;
  /** The files that a backup holds beside the log and the blobs, by their paths from `dir`. */
  keys?: Readonly<{ dir: string; names: readonly string[] }>;
}>;

export const GATEWAY_OPTIONS = Symbol('GatewayOptions');
