import type { User } from 'nats-jwt';
import { callSubject, heartbeatSubject, ordersSubject } from '#libs/control';

export type Permissions = Partial<Pick<User, 'pub' | 'sub' | 'resp'>>;

/** A call may run a long command in a guest before it is answered. */
const ANSWER_WITHIN_NS = 3600e9;

const allow = (...subjects: string[]): User['pub'] => ({ allow: subjects, deny: [] });

export const hostPermissions = (host: string): Permissions => ({
  pub: allow(heartbeatSubject(host)),
  sub: allow(ordersSubject(host), callSubject(host)),
  resp: { max: 1, ttl: ANSWER_WITHIN_NS },
});

/** It may hear every `_INBOX`, which is why drover's own services take their answers elsewhere. */
export const readerPermissions = (stream: string): Permissions => ({
  pub: allow(
    '$JS.API.INFO',
    '$JS.API.STREAM.NAMES',
    ...['STREAM.INFO', 'STREAM.MSG.GET', 'CONSUMER.CREATE'].map((request) => `$JS.API.${request}.${stream}`),
    ...['CREATE', 'DURABLE.CREATE', 'INFO', 'MSG.NEXT', 'DELETE'].map(
      (request) => `$JS.API.CONSUMER.${request}.${stream}.>`,
    ),
    `$JS.ACK.${stream}.>`,
    `$JS.FC.${stream}.>`,
  ),
  sub: allow('_INBOX.>'),
});
