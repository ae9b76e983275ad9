import { useEffect, useState, useSyncExternalStore } from 'react';
import { useSession } from '../session/session';
import { useScope } from '../shell/scope';

function onVisibilityChange(react: () => void): () => void {
  document.addEventListener('visibilitychange', react);
  return () => document.removeEventListener('visibilitychange', react);
}

/** Keeps the views live, and says whether the gateway is heard. */
export function useLink(): boolean {
  const { live, caller } = useSession();
  const scope = useScope();
  const [isUp, setUp] = useState(true);
  // A browser opens six connections to one server at most, so a tab that nobody sees gives up its stream.
  const isSeen = useSyncExternalStore(onVisibilityChange, () => document.visibilityState === 'visible');
  // A token that has a project hears of no other unless it asks.
  const project = caller.project === null ? undefined : scope.project;

  useEffect(() => {
    if (!isSeen) return undefined;
    const leaving = new AbortController();
    void live.follow(project, leaving.signal, setUp);
    return () => leaving.abort();
  }, [live, project, isSeen]);

  return isUp;
}
