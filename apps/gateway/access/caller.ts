import type { CallerRole } from '#libs/contract';
import type { Project, Token } from '#libs/domain';

export type Caller = Readonly<{
  /** The user or the host. */
  name: string;
  /** The user's id, if a deleted user had that name. */
  successorId?: string;
  role: CallerRole;
  /** Absent for the cluster's own admin token and for a host's, which are not entities of the log. */
  token?: Token;
  project?: Project;
}>;

/**
 * The one project that it may see, unless it may see all. What is older than that project's `serial` belonged to an earlier
 * project of the same name.
 */
export const confinedProjectOf = ({ role, project }: Caller): Project | undefined =>
  role === 'admin' ? undefined : project;

/** User data, services' settings and what units tell each other may hold passwords. */
export const maySeeSecrets = ({ role }: Caller): boolean => role === 'admin' || role === 'member';
