import { QueryClientProvider } from '@tanstack/react-query';
import { type PropsWithChildren, type ReactNode, useCallback, useEffect, useRef, useState } from 'react';
import { BrowserClient } from '#libs/client/browser';
import { routes, TICKET_PREFIX } from '#libs/contract';
import { Live } from '../live/live';
import { isRefusal, messageOf } from '../parts/refusal';
import { type Session, SessionContext } from './session';
import { SignIn } from './sign-in';
import { dropToken, fitsInHeader, keepToken, onSignOutElsewhere, signOutOtherTabs, takeTokenFromLink } from './tokens';

const REVOKED = 'You were signed out, because what you signed in with has expired or been revoked.';
const RETRY_MS = 2000;

type SignInState = Readonly<{ is: 'checking' } | { is: 'out'; why?: string } | { is: 'in'; session: Session }>;

async function redeem(ticket: string, signal?: AbortSignal): Promise<string> {
  const anybody = new BrowserClient({ url: location.origin });
  return (await anybody.call(routes.redeemTicket, { body: { ticket }, signal })).token;
}

function useSignInState(found: string | null): readonly [SignInState, enter: (token: string) => Promise<void>] {
  const [offered, setOffered] = useState(found);
  const [signIn, setSignIn] = useState<SignInState>(found === null ? { is: 'out' } : { is: 'checking' });
  // What an earlier sign-in still has on its way must not end or replace a later one.
  const newest = useRef<{ attempt?: symbol; session?: BrowserClient }>({});

  const endSession = useCallback((why?: string) => {
    dropToken();
    setSignIn({ is: 'out', why });
  }, []);

  const leave = useCallback(
    (why?: string) => {
      setOffered(null);
      endSession(why);
    },
    [endSession],
  );

  const enter = useCallback(
    async (given: string, signal?: AbortSignal) => {
      const attempt = Symbol();
      newest.current.attempt = attempt;
      const token = given.startsWith(TICKET_PREFIX) ? await redeem(given, signal) : given;
      const client = new BrowserClient({ url: location.origin, token });
      const [caller, cluster] = await Promise.all([
        client.call(routes.whoAmI, { signal }),
        client.call(routes.getCluster, { signal }),
      ]);
      if (newest.current.attempt !== attempt) return;
      newest.current.session = client;
      const live = new Live(client, cluster, () => newest.current.session === client && endSession(REVOKED));
      const signOut = (): void => {
        signOutOtherTabs();
        leave();
      };
      keepToken(token);
      setOffered(null);
      setSignIn({ is: 'in', session: { client, caller, live, signOut } });
    },
    [endSession, leave],
  );

  useEffect(() => {
    if (offered === null) return undefined;
    const withdrawn = new AbortController();
    let retry: number | undefined;
    const attempt = (): void =>
      void enter(offered, withdrawn.signal).catch((error: unknown) => {
        if (withdrawn.signal.aborted) return;
        if (isRefusal(error)) return leave(`Could not sign in: ${error.detail}.`);
        if (!fitsInHeader(offered)) return leave('Could not sign in: the link has no token in it.');
        setSignIn({ is: 'out', why: `${messageOf(error)} Trying again.` });
        retry = window.setTimeout(attempt, RETRY_MS);
      });
    attempt();
    return () => {
      withdrawn.abort();
      clearTimeout(retry);
    };
  }, [offered, enter, leave]);

  useEffect(() => onSignOutElsewhere(leave), [leave]);

  useEffect(() => {
    const takeLink = (): void => setOffered(takeTokenFromLink());
    addEventListener('hashchange', takeLink);
    return () => removeEventListener('hashchange', takeLink);
  }, []);

  return [signIn, enter];
}

/** Shows its children to one who is signed in. `token` is what the page found when it opened. */
export function RequireSession({ token, children }: PropsWithChildren<{ readonly token: string | null }>): ReactNode {
  const [signIn, enter] = useSignInState(token);
  if (signIn.is === 'checking') return null;
  if (signIn.is === 'out') return <SignIn why={signIn.why} enter={enter} />;
  const { session } = signIn;
  return (
    <SessionContext key={session.live.id} value={session}>
      <QueryClientProvider client={session.live.queries}>{children}</QueryClientProvider>
    </SessionContext>
  );
}
