import { type Authenticator, connect, type ConnectionOptions, type NatsConnection } from 'nats';
import { keyPairOf } from '#libs/nats-keys/key-pair';
import { connectWithRetry, type Logger } from '#libs/runtime';
import { repairServerList } from './server-list';
import { tlsOptionsOf } from './tls';

/**
 * `url` may name several servers, with commas between, and insists on TLS if it starts with `tls:`. `creds` and `ca` are the
 * contents of their files.
 */
export type NatsAccess = Readonly<{ url: string; creds?: string; user?: string; pass?: string; ca?: string }>;

/** A .creds file has a JWT and then a seed, each on a line of its own. */
function authenticatorOf(creds: string): Authenticator {
  const [, jwt = '', seed = ''] = /^(eyJ\S+)[^]*^(SU\w{56})/m.exec(creds) ?? [];
  return (nonce = '') => {
    const user = keyPairOf(seed);
    return { jwt, nkey: user.getPublicKey(), sig: Buffer.from(user.sign(Buffer.from(nonce))).toString('base64') };
  };
}

/** Once connected, a client never gives up: the guests do not stop either. */
export const natsOptions = ({ url, creds, user, pass, ca }: NatsAccess, name: string): ConnectionOptions => ({
  name,
  servers: url.split(','),
  ...(creds === undefined ? { user, pass } : { authenticator: authenticatorOf(creds) }),
  ...(url.startsWith('tls:') && { tls: tlsOptionsOf(ca) }),
  // Readers of the stream may listen on the usual prefix.
  inboxPrefix: '_DROVER',
  timeout: 4000,
  maxReconnectAttempts: -1,
  reconnectTimeWait: 250,
  ignoreAuthErrorAbort: true,
  ...(url.includes(',') ? FAST_PINGS : { pingInterval: 5000 }),
  noAsyncTraces: true,
});

/**
 * For a host that reaches NATS over a network, and for anyone with another server to go to. A server may die with no word
 * while a monitor hears on through another, so a host must have moved on before that monitor takes it for cut off.
 */
export const FAST_PINGS: ConnectionOptions = { pingInterval: 1000, maxPingOut: 2 };

export const connectNats = (
  access: NatsAccess,
  name: string,
  logger: Logger,
  more: ConnectionOptions = {},
): Promise<NatsConnection> =>
  connectWithRetry('NATS', logger, () => connect({ ...natsOptions(access, name), ...more }).then(repairServerList));

/** For one who starts afresh after a break: what is under way then fails at once, and nothing is sent late. */
export const connectOnce = (access: NatsAccess, name: string): Promise<NatsConnection> =>
  connect({ ...natsOptions(access, name), reconnect: false });
