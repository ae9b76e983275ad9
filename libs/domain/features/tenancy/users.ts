// Users, and their tokens.
import { differences } from '../../basics/differences';
import { streamOf } from '../../basics/entity';
import { isRefused, refuse, type Refused, theOne } from '../../basics/refusal';
import type { Cluster } from '../../cluster/cluster';
import { accept, type Context, type Decision } from '../../cluster/decision';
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

/** A token expires by the gateways' clocks, which the log's may differ from. `askedAt` is by theirs. */
export type CreateToken = Pick<Grant, 'role'> & Partial<Grant> & Readonly<{ secretHash: string; askedAt?: number }>;

export const findUser = ({ users }: Cluster, ref: string, field?: string): User | Refused =>
  theOne(users.matching(ref), 'user', ref, field);

export function createUser(
  cluster: Cluster,
  { request }: Readonly<{ request: Pick<User, 'name'> & Partial<UserOptions> }>,
  { newId }: Context,
): Decision {
  const { name } = request;
  if (cluster.users.named(name).length > 0) return refuse('name-taken', `there is already a user "${name}"`, 'name');
  if (SERVICE_ACTORS.includes(name.toLowerCase()))
    return refuse('name-taken', `"${name}" is what the log calls one of drover's services`, 'name');
  const fact = userFact('user.created', { id: newId(), name, ...PLAIN_USER, ...differences(PLAIN_USER, request) });
  return accept([fact], [fact.stream]);
}

export function changeUser(cluster: Cluster, command: UserRef & Readonly<{ changes: Partial<UserOptions> }>): Decision {
  const user = findUser(cluster, command.user);
  if (isRefused(user)) return user;
  const changes = differences<UserOptions>(user, command.changes);
  if (changes?.disabled && user.name === ADMIN_USER) return refuse('conflict', 'admin cannot be disabled', 'disabled');
  const fact = userFact('user.changed', { ...user, ...changes });
  return accept(changes ? [fact] : [], [fact.stream]);
}

/** What the user made stays, and is still counted under that name. */
export function deleteUser(cluster: Cluster, command: UserRef): Decision {
  const user = findUser(cluster, command.user);
  if (isRefused(user)) return user;
  if (user.name === ADMIN_USER) return refuse('conflict', 'admin cannot be deleted');
  const tokens = [...cluster.tokens.values()].filter((token) => token.user === user.name);
  const fact = userFact('user.deleted', user);
  return accept([...tokens.map(revoked), fact], [fact.stream]);
}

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
  const stream = streamOf('token', newId());
  const data = { user: user.name, role, project: project?.name ?? null, expiresAt, description, natsKey };
  return accept([{ type: 'token.created', stream, data, private: { hash } }], [stream]);
}

export function revokeToken({ tokens }: Cluster, { token: id }: Readonly<{ token: string }>): Decision {
  const token = theOne(tokens.matching(id), 'token', id);
  return isRefused(token) ? token : accept([revoked(token)], [streamOf('token', token.id)]);
}

export function confirmToken({ tokens }: Cluster, { token: id }: Readonly<{ token: string }>): Decision {
  const token = theOne(tokens.matching(id), 'token', id);
  if (isRefused(token)) return token;
  return accept(token.confirmed ? [] : [tokenFact('token.confirmed', token)], [streamOf('token', token.id)]);
}

/** It is not revoked, awaits no confirmation, and its user is not disabled. */
export const isHonoured = ({ tokens, users }: Cluster, { id, user }: Token): boolean =>
  tokens.get(id)?.confirmed === true && users.named(user)[0]?.disabled === false;

export const isInForce = (cluster: Cluster, token: Token, now: number): boolean =>
  isHonoured(cluster, token) && (token.expiresAt === null || now < token.expiresAt);
