import type { FastifyRequest } from 'fastify';
import type { Route } from '#libs/contract';
import { ADMIN_USER, type Cluster } from '#libs/domain';
import { hashOf } from '../secrets';
import { ApiProblem } from './problems';
import { tokenOfWebSocket } from './websocket';

/** A host's token starts with its id, so finding the host takes no search. */
export const hostToken = (id: string, secret: string): string => `${id}.${secret}`;

/** Gives the caller's name. */
export function authenticate(
  { headers, raw }: FastifyRequest,
  route: Route | undefined,
  adminHash: string,
  cluster: Cluster,
): string {
  const [, token = tokenOfWebSocket(raw)] = /^Bearer +(\S+)$/i.exec(headers.authorization ?? '') ?? [];
  if (token === undefined) throw new ApiProblem('unauthenticated', 'send a token, as "Authorization: Bearer TOKEN"');
  const hash = hashOf(token);
  if (hash === adminHash) return ADMIN_USER;
  const host = cluster.hosts.get(token.slice(0, token.indexOf('.')));
  if (host?.secrets.tokenHash !== hash) throw new ApiProblem('unauthenticated', 'the token is not valid');
  if (route?.access !== 'hosts')
    throw new ApiProblem('forbidden', "a host's token is only for the files of its guests");
  return host.name;
}
