import type { IncomingMessage } from 'node:http';
import { rolesOf, routes } from '#libs/contract';
import type { Cluster } from '#libs/domain';
import type { Verdict } from '#libs/metrics';
import { authenticate } from '../access/authenticate';
import { type Caller, confinedProjectOf } from '../access/caller';
import { hashOf } from '../access/secrets';
import { ApiProblem } from '../http/problems';

/** Metrics tell of every project. */
export const mayReadMetrics = (caller: Caller): boolean =>
  rolesOf(routes.metrics).includes(caller.role) && !confinedProjectOf(caller);

/** The gateway's own rule, for a process that has none. */
export function judgeScrape(request: IncomingMessage, cluster: Cluster, adminToken: string | undefined): Verdict {
  try {
    const adminHash = adminToken === undefined ? '' : hashOf(adminToken);
    const caller = authenticate({ headers: request.headers, raw: request }, adminHash, cluster);
    return mayReadMetrics(caller) ? 'admitted' : 'forbidden';
  } catch (error) {
    if (error instanceof ApiProblem) return 'unauthenticated';
    throw error;
  }
}
