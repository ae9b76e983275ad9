import type { User } from 'nats-jwt';
import { callSubject, EVENT_STREAM, heartbeatSubject, ordersSubject } from '#libs/control';

export type Permissions = Partial<Pick<User, 'pub' | 'sub' | 'resp'>>;

/** A call may run a long command in a guest before it is answered. */
const ANSWER_WITHIN_NS = 3600e9;

const allow = (...subjects: string[]): User['pub'] => ({ allow: subjects, deny: [] });

export const hostPermissions = (host: string): Permissions => ({
  pub: allow(heartbeatSubject(host)),
  sub: allow(ordersSubject(host), callSubject(host)),
  resp: { max: 1, ttl: ANSWER_WITHIN_NS },
});

/** Readers may hear all of these, which is why drover's own services take their answers elsewhere. */
export const INBOXES = '_INBOX.>';

/** The requests that it takes to read the stream. */
const REQUESTS = [
  '$JS.API.INFO',
  '$JS.API.STREAM.NAMES',
  ...['STREAM.INFO', 'STREAM.MSG.GET', 'CONSUMER.CREATE'].map((request) => `$JS.API.${request}.${EVENT_STREAM}`),
  ...['CREATE', 'DURABLE.CREATE', 'INFO', 'MSG.NEXT', 'DELETE'].map(
    (request) => `$JS.API.CONSUMER.${request}.${EVENT_STREAM}.>`,
  ),
];

/** Where a reader acknowledges a message, and answers flow control. */
const REPLIES = ['$JS.ACK', '$JS.FC'];

/** What the readers' account may reach. One account's imports may not overlap, as the two forms of a reply do. */
export const READING = [...REQUESTS, ...REPLIES.map((prefix) => `${prefix}.>`)];

/** The longer form has a domain and the hash of an account before the stream's name. */
const OWN_REPLIES = REPLIES.flatMap((prefix) => [`${prefix}.${EVENT_STREAM}.>`, `${prefix}.*.*.${EVENT_STREAM}.>`]);

export const READER_PERMISSIONS: Permissions = { pub: allow(...REQUESTS, ...OWN_REPLIES), sub: allow(INBOXES) };
