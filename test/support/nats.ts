import { readFileSync } from 'node:fs';
import { connect, type ConnectionOptions, credsAuthenticator, type NatsConnection } from 'nats';

/** As cluster.json has one, or as the API hands one out. */
export type Login = { url: string; credsFile?: string; creds?: string; ca?: string };

export const credsOf = ({ creds, credsFile }: Login): string => creds ?? readFileSync(credsFile!, 'utf8');

/** With the NATS client alone, as an outsider would. */
export const connectWith = (login: Login, more: ConnectionOptions = {}): Promise<NatsConnection> =>
  connect({
    servers: login.url.split(','),
    authenticator: credsAuthenticator(Buffer.from(credsOf(login))),
    ...(login.ca && { tls: { ca: login.ca } }),
    reconnect: false,
    ...more,
  });
