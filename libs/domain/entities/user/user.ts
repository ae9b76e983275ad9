import { streamOf } from '../../basics/entity';
import type { EntityKind } from '../../basics/kind';
import { evolvePlain, type PlainEntity, type PlainFact } from '../../basics/plain-entity';
import { Registry } from '../../basics/registry';

export const ADMIN_USER = 'admin';

/** The actors that are not users. No user may have one of these names, so the log cannot be misread. */
export const SERVICE_ACTORS: readonly string[] = [
  'scheduler',
  'orchestrator',
  'host-monitor',
  'cluster-manager',
  'accounting-sink',
  'backup-worker',
  'node-agent',
];
export type UserOptions = Readonly<{ description: string; disabled: boolean }>;
export type User = PlainEntity<UserOptions>;
export type UserFact = PlainFact<'user.created' | 'user.changed' | 'user.deleted', UserOptions>;
export const PLAIN_USER: UserOptions = { description: '', disabled: false };

export const userFact = (
  type: UserFact['type'],
  { id, name, description, disabled }: Pick<User, 'id' | 'name' | keyof UserOptions>,
): UserFact => ({ type, stream: streamOf('user', id), data: { name, description, disabled } });

export const USER_KIND: EntityKind<User, UserFact> = {
  events: {
    'user.created': 'A user was made',
    'user.changed': 'A user was described, disabled or enabled',
    'user.deleted': 'A user was deleted',
  },
  evolve: evolvePlain,
  newRegistry: () => new Registry((user) => user),
};
