import type { Tls } from '#libs/metrics';
import type { NatsKeys } from '#libs/nats-keys';
import type { ListenAddress } from '#libs/runtime';

export type GatewayOptions = Readonly<{
  listen: ListenAddress;
  adminToken: string;
  /** The folder of images, which all gateways must share. */
  blobsDir: string;
  /** `ca` is the authority that signed it, if clients are to trust that and not their system's. */
  tls?: Tls | undefined;
  /** What it takes to hand out and revoke NATS logins, and where their holders reach NATS. Without it no host can join. */
  logins?: Readonly<{ keys: NatsKeys; url: string }> | undefined;
  /** The name or address that it is reached at, on the port that it listens on. */
  advertise?: string | undefined;
  /** The address that join tokens carry. By default it is the one that the caller used. */
  publicUrl?: string | undefined;
  /** The files that a backup holds beside the log and the blobs, by their paths from `dir`, if they are there. */
  keys?: Readonly<{ dir: string; names: readonly string[] }>;
}>;

export const GATEWAY_OPTIONS = Symbol('GatewayOptions');
