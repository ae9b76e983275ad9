import type { FastifyRequest } from 'fastify';
import { type Route, rolesOf } from '#libs/contract';
import { ADMIN_USER, checkRole, type Cluster, type Command, isInForce } from '#libs/domain';
import { ApiProblem, orThrow } from '../http/problems';
import { tokenOfWebSocket } from '../http/websocket';
import type { Caller } from './caller';
import { hashOf } from './secrets';

/** A token starts with its own id or its host's, so finding its hash takes no search. */
export const tokenOf = (id: string, secret: string): string => `${id}.${secret}`;

const UNCONFIRMED =
  "the cluster's log was restored, and this token does not work until an admin confirms it. The cluster's own admin token can do that";

const notValid = (): ApiProblem => new ApiProblem('unauthenticated', 'the token is not valid');

type Asking = Pick<FastifyRequest, 'headers' | 'raw'>;

export function bearerOf({ headers, raw }: Asking): string {
  const [, given = tokenOfWebSocket(raw)] = /^Bearer +(\S+)$/i.exec(headers.authorization ?? '') ?? [];
  if (given === undefined) throw new ApiProblem('unauthenticated', 'send a token, as "Authorization: Bearer TOKEN"');
  return given;
}

/** A token that is wrong, one that has expired and one that was revoked all get the same answer. */
export function authenticate(request: Asking, adminHash: string, cluster: Cluster): Caller {
  const given = bearerOf(request);
  const hash = hashOf(given);
  if (hash === adminHash) return { name: ADMIN_USER, role: 'admin' };
  const id = given.slice(0, given.indexOf('.'));
  const host = cluster.hosts.get(id);
  if (host?.secrets.tokenHash === hash) return { name: host.name, role: 'host' };
  const token = cluster.tokens.get(id);
  if (token?.secrets.hash !== hashOf(given.slice(id.length + 1))) throw notValid();
  if (!token.confirmed) throw new ApiProblem('unauthenticated', UNCONFIRMED);
  if (!isInForce(cluster, token, Date.now())) throw notValid();
  const { user: name, role } = token;
  const successorId = cluster.former.user.named(name).length > 0 ? cluster.users.named(name)[0]?.id : undefined;
  return { name, successorId, role, token, project: cluster.projects.named(token.project ?? '')[0] };
}

export function authorize({ role }: Caller, route: Route): void {
  const roles = rolesOf(route);
  if (roles.includes(role)) return;
  if (role === 'host') throw new ApiProblem('forbidden', "a host's token is only for the files of its guests");
  throw new ApiProblem('forbidden', `this token has the role ${role}, and that needs ${roles.join(' or ')}`);
}

/** The token is looked at again, since a body may come any time after its headers. */
export function authorizeCommand({ role, token }: Caller, cluster: Cluster, command: Command): void {
  if (token && !isInForce(cluster, token, Date.now())) throw notValid();
  orThrow(checkRole(cluster, role, command) ?? {});
}
