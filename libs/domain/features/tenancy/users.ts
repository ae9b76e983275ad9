// Users, and their tokens.
import { differences } from '../../basics/differences';
import { streamOf } from '../../basics/entity';
import { isRefused, refuse, type Refused, theOne } from '../../basics/refusal';
import { acceptOne, type Cluster, type Context, decidersAbout, type Decision } from '../../cluster';
import { type Grant, revoked, type Token, tokenFact } from '../../entities/token/token';
import {
  ADMIN_USER,
  PLAIN_USER,
  SERVICE_ACTORS,
  type User,
  userFact,
  type UserOptions,
} from '../../entities/user/user';
import { findProject } from './projects';

type UserRef = Readonly<{ user: string }>;
type TokenRef = Readonly<{ token: string }>;
type CreateUser = Readonly<{ request: Pick<User, 'name'> & Partial<UserOptions> }>;

/** A token expires by the gateways' clocks, which the log's may differ from. `askedAt` is by theirs. */
export type CreateToken = Pick<Grant, 'role'> & Partial<Grant> & Readonly<{ secretHash: string; askedAt?: number }>;

export const findUser = ({ users }: Cluster, ref: string, field?: string): User | Refused =>
  theOne(users.matching(ref), 'user', ref, field);

const aboutUser = decidersAbout('user', (cluster, { user }: UserRef) => findUser(cluster, user));

export function createUser(cluster: Cluster, { request }: CreateUser, { newId }: Context): Decision {
  const { name } = request;
  if (cluster.users.named(name).length > 0) return refuse('name-taken', `there is already a user "${name}"`, 'name');
  if (SERVICE_ACTORS.includes(name.toLowerCase()))
    return refuse('name-taken', `"${name}" is what the log calls one of drover's services`, 'name');
  return acceptOne(userFact('user.created', { id: newId(), name, ...PLAIN_USER, ...differences(PLAIN_USER, request) }));
}

export const changeUser = aboutUser<Readonly<{ changes: Partial<UserOptions> }>>((user, command) => {
  const changes = differences<UserOptions>(user, command.changes);
  if (changes?.disabled && user.name === ADMIN_USER) return refuse('conflict', 'admin cannot be disabled', 'disabled');
  return changes ? [userFact('user.changed', { ...user, ...changes })] : [];
});

/** What the user made stays, and is still counted under that name. */
export const deleteUser = aboutUser((user, _command, cluster) => {
  if (user.name === ADMIN_USER) return refuse('conflict', 'admin cannot be deleted');
  const tokens = [...cluster.tokens.values()].filter((token) => token.user === user.name);
  return [...tokens.map(revoked), userFact('user.deleted', user)];
});

export function createToken(cluster: Cluster, command: CreateToken, { actor, now, newId }: Context): Decision {
  const { role, expiresAt = null, description = '', natsKey = null, secretHash: hash } = command;
  const user = findUser(cluster, command.user ?? actor, 'user');
  if (isRefused(user)) return user;
  const project = command.project ? findProject(cluster, command.project, 'project') : null;
  if (project && isRefused(project)) return project;
  if (!project && (role === 'member' || role === 'viewer'))
    return refuse('invalid', `is needed for a ${role}`, 'project');
  if (expiresAt !== null && expiresAt <= (command.askedAt ?? now))
    return refuse('invalid', 'has already passed', 'expiresAt');
  const data = { user: user.name, role, project: project?.name ?? null, expiresAt, description, natsKey };
  return acceptOne({ type: 'token.created', stream: streamOf('token', newId()), data, private: { hash } });
}

const aboutToken = decidersAbout('token', ({ tokens }, { token }: TokenRef) =>
  theOne(tokens.matching(token), 'token', token),
);

export const revokeToken = aboutToken((token) => [revoked(token)]);

export const confirmToken = aboutToken((token) => (token.confirmed ? [] : [tokenFact('token.confirmed', token)]));

/** It is not revoked, awaits no confirmation, and its user is not disabled. */
export const isHonoured = ({ tokens, users }: Cluster, { id, user }: Token): boolean =>
  tokens.get(id)?.confirmed === true && users.named(user)[0]?.disabled === false;

export const isInForce = (cluster: Cluster, token: Token, now: number): boolean =>
  isHonoured(cluster, token) && (token.expiresAt === null || now < token.expiresAt);
