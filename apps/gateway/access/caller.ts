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

/** The id or name of the project that a request is about. With none, that is the default one, or all of them. */
export const projectMeantBy = (caller: Caller, asked: string | undefined): string | undefined =>
  confinedProjectOf(caller)?.id ?? asked ?? caller.project?.id;

/** User data, services' settings and what units tell each other may hold passwords. */
export const maySeeSecrets = ({ role }: Caller): boolean => role === 'admin' || role === 'member';

export const isAdmin = ({ request }: Readonly<{ request: Readonly<{ caller: Caller }> }>): boolean =>
  request.caller.role === 'admin';
