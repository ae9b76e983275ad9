import { createContext, use } from 'react';
import type { BrowserClient } from '#libs/client/browser';
import { type CallerView, rolesOf, type Route } from '#libs/contract';
import type { Live } from '../live/live';

export type Session = Readonly<{ client: BrowserClient; caller: CallerView; live: Live; signOut: () => void }>;

export const SessionContext = createContext<Session | null>(null);

export function useSession(): Session {
  const session = use(SessionContext);
  if (!session) throw new Error('Nobody is signed in');
  return session;
}

/** The contract says who may call what, so what is offered cannot drift from what the gateway allows. */
export function useMay(): (route: Route) => boolean {
  const { role } = useSession().caller;
  return (route) => rolesOf(route).includes(role);
}

/** For what a route that others may call holds for admins alone. */
export const useIsAdmin = (): boolean => useSession().caller.role === 'admin';
