import assert from 'node:assert';
import { type Fact, firstStamp, type Logged, nextStamp, type Stamp, streamOf } from '../entity';

export const ROLES = ['admin', 'accountant', 'member', 'viewer'] as const;
export type Role = (typeof ROLES)[number];

/** An admin's `project` is only the one that it means by default. Any other role is confined to its own, if it has one. */
export type Grant = Readonly<{
  user: string;
  role: Role;
  project: string | null;
  expiresAt: number | null;
  description: string;
  /** The public key of the NATS login that came with it, which reads the stream of events. */
  natsKey: string | null;
}>;

type TokenSecrets = Readonly<{ hash: string }>;

export type Token = Stamp & Grant & Readonly<{ removed: boolean; secrets: TokenSecrets }>;

export type TokenFact = Fact<'token.created', Grant, TokenSecrets> | Fact<'token.revoked', Grant>;

export const revoked = ({ id, user, role, project, expiresAt, description, natsKey }: Token): TokenFact => ({
  type: 'token.revoked',
  stream: streamOf('token', id),
  data: { user, role, project, expiresAt, description, natsKey },
});

export function evolveToken(token: Token | undefined, event: TokenFact & Logged): Token {
  if (event.type === 'token.created')
    return { ...firstStamp(event), ...event.data, removed: false, secrets: event.private ?? { hash: '' } };
  assert(token, `${event.stream}: ${event.type} came before token.created`);
  return { ...token, ...nextStamp(event), removed: true };
}
