import { connect, type ConnectionOptions, type NatsConnection } from 'nats';
import { connectPatiently, type Logger } from '#libs/runtime';

/** `url` may name several servers, with commas between. */
export type NatsAccess = Readonly<{ url: string; user?: string; pass?: string }>;

/** Once connected, a client never gives up: the guests do not stop either. */
export const natsOptions = ({ url, user, pass }: NatsAccess, name: string): ConnectionOptions => ({
  name,
  servers: url.split(','),
  user,
  pass,
  timeout: 4000,
  maxReconnectAttempts: -1,
  reconnectTimeWait: 250,
  ignoreAuthErrorAbort: true,
  pingInterval: 5000,
  noAsyncTraces: true,
});

export const connectNats = (access: NatsAccess, name: string, logger: Logger): Promise<NatsConnection> =>
  connectPatiently('NATS', logger, () => connect(natsOptions(access, name)));
