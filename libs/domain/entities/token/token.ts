import assert from 'node:assert';
import { type Fact, firstStamp, type Logged, nextStamp, type Stamp, streamOf } from '../../basics/entity';
import type { EntityKind } from '../../basics/kind';
import { Registry } from '../../basics/registry';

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

export type Token = Stamp &
  Grant &
  Readonly<{
    /** False from the start of a new generation until an admin vouches for it. */
    confirmed: boolean;
    removed: boolean;
    secrets: TokenSecrets;
  }>;

type LaterFact = Fact<'token.suspended' | 'token.confirmed' | 'token.revoked', Grant>;

export type TokenFact = Fact<'token.created', Grant, TokenSecrets> | LaterFact;

export const tokenFact = (
  type: LaterFact['type'],
  { id, user, role, project, expiresAt, description, natsKey }: Token,
): TokenFact => ({
  type,
  stream: streamOf('token', id),
  data: { user, role, project, expiresAt, description, natsKey },
});

export const revoked = (token: Token): TokenFact => tokenFact('token.revoked', token);

function evolveToken(token: Token | undefined, event: TokenFact & Logged): Token {
  if (event.type === 'token.created') {
    const secrets = event.private ?? { hash: '' };
    return { ...firstStamp(event), ...event.data, confirmed: true, removed: false, secrets };
  }
  assert(token, `${event.stream}: ${event.type} came before token.created`);
  const changes = event.type === 'token.revoked' ? { removed: true } : { confirmed: event.type === 'token.confirmed' };
  return { ...token, ...nextStamp(event), ...changes };
}

export const TOKEN_KIND: EntityKind<Token, TokenFact> = {
  events: {
    'token.created': 'A token was handed out',
    'token.suspended': 'The log has lost events, so a token does not work until an admin confirms it',
    'token.confirmed': 'An admin has, and it works again',
    'token.revoked': 'A token was revoked',
  },
  evolve: evolveToken,
  newRegistry: () => new Registry(({ id }) => ({ name: id })),
};
